import pytest

from moorage.ops import config

SAMPLE = 'port = 1\n[defaults]\nsandbox = "read-only"\n[agents.codex]\nenv = { A = "é" }\n'


def load(tmp_path, data):
    (tmp_path / "config.toml").write_bytes(data)
    return config.load(tmp_path / "config.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_is_read_as_editors_save_it(tmp_path, encoding, newline):
    loaded = load(tmp_path, SAMPLE.replace("\n", newline).encode(encoding))
    assert (loaded.port, loaded.defaults.sandbox) == (1, "read-only")
    assert config.agents(loaded)["codex"].env == {"A": "é"}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("prot = 1", "`prot`; the nearest valid one is `port`"),
        ("unloadDelaySeconds = 1", "`unload_delay_seconds`"),
        ("[agents.codex]\ncomand = []", "`agents.codex.command`"),
        ('port = "80"', "`port` must be a whole number, not text"),
        ('[agents.codex]\ncommand = "codex"', "`agents.codex.command`"),
        ("stall_seconds = 0", "`stall_seconds`"),
        ("stall_seconds = nan", "`stall_seconds`"),
        ('[defaults]\nsandbox = "none"', "read-only"),
        ('allowed_roots = ["relative"]', "absolute"),
        ('public_url = "example.com"', "https://"),
        ("port = ", "line 1"),
    ],
)
def test_a_mistake_is_named_in_one_line(tmp_path, text, said):
    with pytest.raises(config.ConfigError) as error:
        load(tmp_path, f"{text}\n".encode())
    assert said in str(error.value)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    "rates",
    [
        "input = -1\noutput = 1",
        "input = nan\noutput = 1",
        "input = 1",
        "input = 1\noutput = 1\ncached = 0",
    ],
)
def test_a_bad_price_is_refused(tmp_path, rates):
    with pytest.raises(config.ConfigError, match="prices"):
        load(tmp_path, f'[prices."gpt-5.5"]\n{rates}'.encode())


def test_another_encoding_is_refused_and_not_guessed(tmp_path):
    with pytest.raises(config.ConfigError, match="Save it as UTF-8"):
        load(tmp_path, SAMPLE.encode("latin-1"))


@pytest.mark.parametrize(
    ("table", "bad", "advice"),
    [
        ("[sandbox]\nallow_hosts", "https://example.com", "like registry.example.com"),
        ("[sandbox]\nallow_hosts", "localhost", "as in localhost:8080"),
        ("[agents.other]\nallow_hosts", "a.*.com", "like registry.example.com"),
        ("[sandbox]\nhide", ".ssh", 'like "~/.npm"'),
        ("[sandbox]\nwritable", "~/cache/*", "no pattern"),
    ],
)
def test_a_bad_host_or_path_is_refused_with_its_line(tmp_path, table, bad, advice):
    text = f'# not "{bad}"\n{table} = [\n  "{bad}",\n]'
    with pytest.raises(config.ConfigError, match=f"line 4: .*{advice}"):
        config.parse(tmp_path / "config.toml", text.encode())
