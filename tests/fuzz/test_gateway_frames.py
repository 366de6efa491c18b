"""A request is refused with an error that can be sent, or gives params that can be stored."""

import json
from contextlib import suppress
from typing import Annotated

import msgspec
from msgspec import inspect

from moorage.ops import protocol
from moorage.ops.gateway import connection, framing
from moorage.ops.protocol.triggers import AddTriggerParams
from tests.fuzz.spoiling import encoded, made_by, spoiled_json, words_in

TEXTS = (
    "session-1",
    "/repo",
    "path:/repo",
    "s/t",
    "0" * 40,
    "https://example.com/a.git",
    "a=b",
    f"{1:013}-{1:032}",
)
ERRORS = (protocol.PARSE_ERROR, protocol.INVALID_REQUEST, protocol.INVALID_PARAMS)


def is_valid(value, kind):
    with suppress(msgspec.ValidationError):
        msgspec.convert(value, kind)
        return True
    return False


def sample_of(own):
    """A value of that type, with each optional field that the others allow."""
    match own:
        case inspect.StructType():
            fields = {field.encode_name: sample_of(field.type) for field in own.fields}
            if issubclass(own.cls, AddTriggerParams):  # whose task may have only some of them
                fields["task"] = {"text": "a", "cwd": "/repo"}
            sample = {f.encode_name: fields[f.encode_name] for f in own.fields if f.required}
            sample |= {own.tag_field: own.tag} if own.tag_field else {}
            for name, value in fields.items():
                if is_valid(sample | {name: value}, own.cls):
                    sample[name] = value
            return sample
        case inspect.UnionType():
            return sample_of(own.types[0])
        case inspect.Metadata():
            return sample_of(own.type)
        case inspect.LiteralType():
            return own.values[0]
        case inspect.StrType():
            limits = msgspec.Meta(pattern=own.pattern, max_length=own.max_length)
            return next((t for t in TEXTS if is_valid(t, Annotated[str, limits])), "a")
        case inspect.IntType() | inspect.FloatType():
            return own.ge or 1
        case inspect.BytesType():
            return "aGk="
        case inspect.BoolType():
            return True
        case inspect.CollectionType():
            return [sample_of(own.item_type)]
        case inspect.DictType():
            return {"a": sample_of(own.value_type)}
    return None


def request_for(method):
    params = sample_of(inspect.type_info(method.params))
    return {"jsonrpc": "2.0", "id": 1, "method": method.name, "params": params}


def read(data, method):
    # The WebSocket library lets only valid UTF-8 through.
    request = framing.parse(data.decode(errors="replace"), is_signed_in=True)
    return request and (request.id, connection._params(method, request))


def test_the_samples_are_valid():
    assert all(read(encoded(request_for(each)), each) for each in protocol.METHODS.values())


def test_any_request_is_read_or_refused(fuzz):
    requests, words = [request_for(each) for each in protocol.METHODS.values()], words_in(protocol)
    weights = [len(json.dumps(each)) for each in requests]

    def make(chance):
        (request,) = chance.choices(requests, weights)
        return request["method"], spoiled_json(chance, request, words)

    def check(given):
        method = protocol.METHODS[given[0]]
        try:
            found = read(given[1], method)
        except framing.RpcError as refused:
            reply = json.loads(refused.reply(refused.request_id).encode())
            assert reply["error"]["code"] in ERRORS
        else:
            if found:
                sent = json.loads(framing.result(*found))
                assert msgspec.convert(sent["result"], method.params) == found[1]

    fuzz(made_by(make), check, 500)
