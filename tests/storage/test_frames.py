from moorage.actors.codecs import codex, tracing
from moorage.events.text.redaction import Redactor
from moorage.storage.frames import FrameFiles, KeptFrame
from tests.support.rig import SECRET


def frame(place, fence=1):
    return KeptFrame(0, fence, "from_agent", place, "x" * 100)


def test_the_oldest_frames_go_at_the_limit(tmp_path):
    for place in range(500):
        FrameFiles(tmp_path, 8000).add([frame(place)])
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 8000
    places = [each.place for each in FrameFiles(tmp_path).read()]
    assert places == list(range(500 - len(places), 500))
    assert len(places) > 30


def test_a_torn_line_and_frames_read_again_after_a_crash_are_passed_over(tmp_path):
    FrameFiles(tmp_path, 8000).add([frame(1), frame(2)])
    with (tmp_path / "0").open("ab") as file:
        file.write(b'\n{"at":0,"frame":"\xe2\x82')
    FrameFiles(tmp_path, 8000).add([frame(2), frame(3), frame(1, fence=2)])
    assert list(FrameFiles(tmp_path).read()) == [frame(1), frame(2), frame(3), frame(1, fence=2)]


def test_with_no_retention_or_no_room_nothing_is_kept_and_nothing_fails(tmp_path):
    FrameFiles(tmp_path / "off", 0).add([frame(1)])
    (tmp_path / "file").touch()
    FrameFiles(tmp_path / "file" / "below", 8000).add([frame(1)])
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_kept_frames_are_redacted_and_deltas_only_counted(tmp_path):
    delta = b'o{"method":"item/commandExecution/outputDelta","params":{"delta":"%b"}}\n'
    secret = SECRET.encode()
    lines = delta % secret[7:] + b'r1\no{"a":["%b"]}\no%b\n' % (secret, secret)
    tracer = tracing.Tracer(codex.CODEC, 1, files := FrameFiles(tmp_path, 8000))
    for offset, batch in ((0, delta % secret[:7]), (10, lines)):
        tracer.from_agent(Redactor([SECRET]), batch, offset, 0)
    kept = list(files.read())
    assert [(each.frame, each.count) for each in kept] == [
        ({"method": "item/commandExecution/outputDelta"}, 2),
        ({"a": ["[REDACTED]"]}, 1),
        ("[REDACTED]", 1),
    ]
    assert kept[-1].place == 10 + len(lines)
