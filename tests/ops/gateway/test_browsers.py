"""Signing browsers in."""

from moorage.ops.gateway import browsers


def test_a_code_expires_and_a_new_token_signs_every_browser_out(tmp_path):
    now, path = [0], tmp_path / "browsers.json"
    own = browsers.Browsers(path, "token", lambda: now[0])
    (used, _), (late, until) = own.invite(), own.invite()
    browser, key = own.admit(used, "Phone")
    now[0] = until
    assert (own.admit(used, "x"), own.admit(late, "x"), own.admit("", "x")) == (None, None, None)
    assert browsers.Browsers(path, "token", lambda: 0).admit(key, "x")[0].id == browser.id
    assert browsers.Browsers(path, "another", lambda: 0).admit(key, "x") is None


def test_an_invitations_level_outlasts_the_host_and_goes_to_its_browser_alone(tmp_path):
    def opened():
        return browsers.Browsers(tmp_path / "browsers.json", "token", lambda: 0)

    (limited, _), (plain, _) = opened().invite("approve"), opened().invite()
    assert opened().admit(plain, "Desk")[0].level is None
    _, key = opened().admit(limited, "Phone")
    assert opened().admit(key, "Phone")[0].level == "approve"
