"""The console in Chromium, on a real host with the real Codex."""

import base64
import re

from playwright.sync_api import expect

from moorage.events.model.envelope import digest
from moorage.ops.client import Approval
from moorage.ops.scripted.steps import Patch, Refuse, Say, Shell, question
from tests.console import scene
from tests.support.browser import PHONE, go, press, serious_violations, sticking_out
from tests.support.guardian import mark, marks
from tests.support.host import READ_ONLY, fetch
from tests.support.rig import Rig
from tests.support.waits import until

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
PASTE = """([field, bytes]) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([new Uint8Array(bytes)], "shot.png", {type: "image/png"}));
    field.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}));
}"""


def say(page, text, key="Enter"):
    page.get_by_label("Message", exact=True).fill(text)
    page.get_by_label("Message", exact=True).press(key)


def act(page, label):
    page.get_by_label("Session actions").click()
    press(page, label)


def test_a_first_session_starts_from_the_empty_page_and_has_its_controls(host, script, visit):
    page = visit().sign_in()
    expect(page.get_by_role("heading", name="Welcome to Moorage")).to_be_visible()
    script.on("Say hello", Shell("echo from the shell"), Say("**Hello** `there`"))
    page.get_by_label("Task").fill("Say hello")
    page.get_by_label("Folder", exact=True).fill(f"{host.work}/missing")
    assert serious_violations(page) == []
    press(page, "Start")
    expect(page.locator("form [role=alert]")).to_contain_text("There is no directory")
    page.get_by_label("Folder", exact=True).fill(str(host.work))
    press(page, "Start")

    expect(page.locator(".assistant strong")).to_have_text("Hello")
    expect(page.locator(".ending")).to_contain_text("Worked for")
    expect(page.locator(".delivery")).to_have_text("Delivered")
    expect(page.locator(".output")).to_have_count(0)
    page.locator("summary", has_text="Bash").click()
    expect(page.locator(".output")).to_contain_text("from the shell")
    (session,) = host.client.sessions()
    assert session.cwd == str(host.work)

    page.get_by_label("Effort").select_option("high")
    until(lambda: host.client.options(session.session_id).current.effort == "high")
    page.evaluate(PASTE, [page.get_by_label("Message", exact=True).element_handle(), list(PIXEL)])
    page.get_by_alt_text("shot.png").wait_for()
    say(page, "What is this? Ünï 😀")
    expect(page.locator(".bubble img")).to_have_js_property("naturalWidth", 1)
    expect(page.locator(".ending")).to_have_count(2)
    assert "data:image/png;base64," in str(script.requests[-1].body)
    assert script.requests[-1].body["reasoning"]["effort"] == "high"

    act(page, "Fork")
    expect(page).not_to_have_url(re.compile(session.session_id))
    expect(page.locator(".assistant strong")).to_have_text("Hello")
    act(page, "Rename")
    page.get_by_label("Title").fill("The copy")
    page.keyboard.press("Enter")
    expect(page.locator(".tree")).to_contain_text("The copy")
    act(page, "Archive")
    expect(page.locator(".tree li")).to_have_count(1)
    press(page, "Archived")
    expect(page.locator(".tree")).to_contain_text("The copy")
    assert [each.title for each in host.client.sessions(archived=True)] == ["The copy"]


def test_an_approval_outlasts_a_reload_and_is_answered_by_key_in_a_second_tab(host, script, visit):
    ask = question(("Tabs or spaces?", ["Tabs", "Spaces"]))
    script.on("Note it", [Say("I will note it."), mark(host, "once")], mark(host, "never"), ask)
    session_id, visitor = host.create(), visit()
    first = visitor.sign_in(session_id)
    say(first, "Note it")
    expect(first.locator(".card.open")).to_contain_text("echo once")
    first.get_by_label("Message", exact=True).fill("half a thought")
    first.reload()
    expect(first.locator(".card.open")).to_contain_text("echo once")
    expect(first.get_by_label("Message", exact=True)).to_have_value("half a thought")
    expect(first).to_have_title("(1) Moorage")

    second = visitor.tab()
    card = second.locator(".card.selected")

    def answer(about, key):
        expect(card.locator(".prompt")).to_contain_text(about)
        expect(card.get_by_role("button").first).to_be_enabled()
        second.keyboard.press(key)

    expect(card.locator(".lead-up")).to_contain_text(re.compile("Note it.*I will note it"))
    # A key that is pressed again as the next request comes must not answer that one.
    second.evaluate("""() => new MutationObserver((_, observer) => {
        if (!document.querySelector(".selected .prompt")?.textContent.includes("never")) return;
        observer.disconnect();
        document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "y", bubbles: true}));
    }).observe(document.body, {subtree: true, childList: true})""")
    second.set_viewport_size({"width": 1280, "height": 330})
    second.locator("main .scroll").evaluate("page => { page.scrollTop = 10000 }")
    answer("echo once", "n")  # out of view, so it only scrolls
    expect(card.locator("pre")).to_be_in_viewport()
    second.set_viewport_size({"width": 1280, "height": 800})
    answer("echo once", "y")
    expect(
        first.locator("summary", has_text=re.compile(r"Allowed by browser \w+ \(Chrome on"))
    ).to_be_visible()
    answer("echo never", "r")
    second.keyboard.type("Once is enough")
    second.get_by_role("dialog").get_by_role("button", name="Deny").press("Enter")
    expect(second.get_by_text("Nobody needs you.")).to_be_visible()
    host.settle(session_id)
    assert marks(host) == ["once"]
    assert script.asked("Once is enough")

    script.on("Ask me", ask)
    host.client.send(session_id, "Ask me")
    answer("Tabs or spaces?", "2")
    expect(first.locator("summary", has_text="→ Spaces")).to_be_visible()
    second.keyboard.press("/")
    expect(second.get_by_label("Search for")).to_be_focused()
    second.keyboard.type("enough")
    second.locator("main a", has_text="I am denying").last.press("Enter")
    expect(second.locator(".found")).to_contain_text("Once is enough")


def test_the_page_catches_up_after_a_kill_and_what_was_sent_meanwhile_arrives_once(
    host, script, visit
):
    session_id, visitor = host.create(), visit()
    page = visitor.sign_in(session_id)
    gate = script.held("hold")
    say(page, "hold")
    expect(page.locator(".assistant")).to_have_text("first")
    say(page, "queued", "Alt+Enter")
    expect(page.locator(".delivery").last).to_contain_text("waiting for the agent")

    host.kill()
    expect(page.get_by_text("The host cannot be reached")).to_be_visible()
    say(page, "meanwhile", "Alt+Enter")
    expect(page.locator(".delivery").last).to_have_text("Sending…")
    gate.set()
    host.start()
    other = visitor.tab(f"/s/{session_id}")  # which may find the unsent message, and send it too
    for each in (page, other):
        expect(each.locator(".assistant").first).to_have_text("first second")
        expect(each.locator(".delivery")).to_have_text(["Delivered"] * 3)
        expect(each.locator(".banner")).to_have_count(0)
    host.settle(session_id)
    assert host.said(session_id, "user") == ["hold", "queued", "meanwhile"]
    assert re.search("hold.*first second.*Worked for.*queued", page.text_content(".rows"), re.S)

    script.held("again")
    say(page, "again")
    expect(page.locator(".assistant").last).to_have_text("first")
    press(page, "Stop")
    expect(page.locator(".ending").last).to_contain_text("Stopped after")


def test_a_goal_is_set_paused_and_resumed(host, script, visit):
    session_id = host.create()
    page, gates = visit().sign_in(session_id), []

    def work(_):
        gates.append(script.gate())
        gates[-1].wait()
        return Say("A step.")

    script.on("<objective>…", Shell("true"), work)
    act(page, "Set a goal")
    page.get_by_label("Objective").fill("Tidy up")
    page.get_by_label("Token budget").fill("90000")
    press(page, "Save and pursue")
    goal = page.get_by_role("region", name="Goal")
    until(lambda: gates, "the first turn")
    press(page, "Pause")
    expect(goal).to_contain_text("Goal paused")
    gates[0].set()
    expect(page.locator(".session-head .status")).to_have_text("Idle")
    expect(goal).to_contain_text(re.compile(r"[1-9].* of 90K tokens"))
    assert (host.client.goal(session_id).status, len(host.turns(session_id))) == ("paused", 1)
    press(page, "Resume")
    expect(goal).to_contain_text("Goal active")
    until(lambda: len(gates) == 2, "the second turn")
    script.on("<objective>…", Refuse(429, "Too many requests"))
    gates[1].set()
    expect(goal).to_contain_text(re.compile(r"Next try at \d"))


def test_every_view_fits_a_phone_and_passes_axe_in_both_themes(host, script, visit):
    ids = scene.build(host, script)
    for options in ({"color_scheme": "dark"}, PHONE):
        page = visit(**options).sign_in()
        for name in scene.views(page, ids):
            assert (name, serious_violations(page), sticking_out(page)) == (name, [], [])

    expect(page.locator(".side .tree")).to_be_hidden()
    page.get_by_role("link", name="Sessions").tap()
    expect(page.locator("main li[data-depth='1']")).to_contain_text("Payments")
    page.get_by_role("link", name="Inbox").tap()
    deny = page.get_by_role("button", name="Deny", exact=True)
    assert deny.bounding_box()["height"] >= 40
    deny.tap()
    until(lambda: host.bodies(ids.asking, Approval)[0].resolution.selected_option_id == "decline")
    page.get_by_role("button", name="Override").tap()
    until(lambda: host.bodies(ids.guarded, Approval)[0].review.overridden_by)


def test_what_others_wrote_stays_text(host, script, visit):
    tag = "<img src=http://127.0.0.1:9/a onerror=alert(1)>"
    hostile = f"{tag}<script>alert(2)</script>"
    links = "[a](javascript:alert(3)) [b](JaVa&#115;cript:alert(4)) [c](data:text/html,x)"
    answer = f"{hostile}\n\n{links} ![d](http://127.0.0.1:9/b) [e](https://example.invalid/)"
    name = "<img src=x onerror=alert(5)>.html"
    host.make_repository()
    script.on(
        hostile,
        [Say(f"{answer}\n\n```{tag}\n{hostile}\n```"), Shell(f"echo '{hostile}\u202e'", ask=tag)],
        Patch(f"*** Add File: {name}\n+{hostile}"),
    )
    session_id = host.create(READ_ONLY)
    host.client.rename(session_id, hostile)
    page = visit().sign_in()
    host.client.send(session_id, hostile)

    def check(route, *texts):
        go(page, route)
        for text in texts:
            expect(page.locator("main")).to_contain_text(text)
        expect(page.locator(".rich:visible:not(.rendered)")).to_have_count(0)
        assert page.locator("body script, main img, [onerror]").count() == 0
        addresses = page.locator("a[href]").evaluate_all(
            "all => all.map(a => a.getAttribute('href'))"
        )
        assert {each for each in addresses if not each.startswith("#/")} <= {
            "http://127.0.0.1:9/b",
            "https://example.invalid/",
        }

    check("/", f"{hostile}\\u202e")
    press(page, "Allow")
    check("/", "Apply file changes?", name, f"+ {hostile}")
    press(page, "Allow")
    host.settle(session_id)
    check(f"/s/{session_id}", "[image: d]", "javascript:alert(3)")
    check(f"/s/{session_id}/changes", name, f"+ {hostile}")
    check(f"/s/{session_id}/timeline", tag)
    check("/search/onerror", hostile)
    expect(page.locator(".tree .name")).to_have_text(hostile)

    refusal = "html => { try { document.body.innerHTML = html } catch (e) { return e.name } }"
    bare = page.context.browser.new_page()
    policy = bare.goto(f"http://{host.address}/").headers["content-security-policy"]
    assert bare.evaluate(refusal, tag) == "TypeError"
    assert "default-src 'none'; script-src 'self';" in policy
    assert "unsafe" not in policy
    bare.close()


def test_a_link_signs_in_one_browser_until_that_is_revoked(host, visit):
    link = host.cli("open", "--no-browser").stdout.strip()
    first, second = visit().context.new_page(), visit().context.new_page()
    first.goto(link)
    expect(first.get_by_role("heading", name="Welcome")).to_be_visible()
    assert first.url == f"http://{host.address}/#/"
    second.goto(link)
    expect(second.get_by_text("That link has been used")).to_be_visible()
    assert serious_violations(second) == []

    key, token = first.evaluate("JSON.parse(localStorage['moorage.key'])"), host.endpoint["token"]
    kept = host.output + (host.data / "browsers.json").read_text()
    assert not any(secret in kept for secret in (token, key, link.partition("=")[2]))
    assert token not in link + first.evaluate("JSON.stringify(localStorage)")
    wire = host.raw_wire()
    wire.initialize(key)
    assert "new link" in str(wire.request("browsers.invite", {}))
    assert fetch(f"http://{host.address}/../files.py")[0] == 404

    values = ["", 'é😀\u2028\x00"\\', {"b": [1, None, True], "😀": 1, "\uffff": 2, "a": {}}]
    values += ["x" * size for size in (53, 54, 61, 62, 100_000)]
    hashing = """async (values) => {
        const {canonical} = await import("/lib/mutations.js");
        const {sha256} = await import("/lib/sha256.js");
        return values.map((each) => sha256(canonical(each)));
    }"""
    assert first.evaluate(hashing, values) == list(map(digest, values))

    splitting = """async (diff) => {
        const {filesOfDiff} = await import("/lib/patches.js");
        return filesOfDiff(diff).map((each) => each.path);
    }"""
    names = ["a b/c.bin", "back\\slash", 'q"uote', "é"]
    host.make_repository()
    (host.work / "a b").mkdir()
    for name in names:
        (host.work / name).write_text("\0" if name.endswith("bin") else "text\n")
    host.git("add", ".")
    assert first.evaluate(splitting, host.git("diff", "--cached")) == names

    (listed,) = host.cli_json("browsers")
    assert listed["name"] == "Chrome on Linux"
    assert host.cli_json("browsers", "--revoke", listed["id"]) == []
    expect(first.get_by_role("heading", name="Sign this browser in")).to_be_visible()
    assert "error" in host.raw_wire().initialize(key)


def test_a_long_history_loads_on_scroll_in_order_and_holds_still(cold_host, visit):
    with Rig(cold_host.data / "log") as rig:
        rig.create()
        rig.run()
        for number in range(700):
            rig.say(f"m{number}", f"line n{number}" + "\n\n- more" * (number % 3))
        rig.end()
        rig.exit()
    cold_host.start()
    page = visit().sign_in("session-1")
    expect(page.get_by_text("line n699")).to_be_in_viewport()
    page.evaluate("""() => {
        window.view = document.querySelector(".conversation .scroll");
        window.numbers = () => [...view.querySelectorAll(".assistant")].map(
            (row) => Number(/n(\\d+)/.exec(row.textContent)[1]));
    }""")

    def scroll(top, last):
        while last not in (held := page.evaluate("numbers()")):
            assert held == list(range(held[0], held[-1] + 1))
            assert len(held) <= 360
            page.evaluate("top => { view.scrollTop = top }", top)
            page.wait_for_function("held => String(numbers()) !== String(held)", arg=held)

    first = page.evaluate("view.scrollTop = 0, numbers()[0]")
    page.wait_for_function("first => numbers()[0] < first", arg=first)
    expect(page.locator(".rich:not(.rendered)")).to_have_count(0)
    expect(page.get_by_text(re.compile(f"line n{first}$"))).to_be_in_viewport()
    scroll(0, 0)
    scroll(10**7, 699)
    go(page, "/s/nope")
    expect(page.get_by_text("There is no session nope.")).to_be_visible()
    go(page, "/s/sess")
    expect(page).to_have_url(re.compile("/s/session-1$"))
    go(page, "/search/n250")
    page.locator("main a", has_text="n250").click()
    expect(page.locator(".found")).to_contain_text("n250")
    expect(page.locator(".rich:not(.rendered)")).to_have_count(0)
    expect(page.locator(".found")).to_be_in_viewport()
    press(page, "Jump to the latest")
    expect(page.locator(".ending")).to_be_in_viewport()


def test_a_page_out_of_sight_shows_a_notification(host, visit):
    visitor = visit(permissions=["notifications"])
    visitor.context.add_init_script("""
        document.hasFocus = () => false;
        window.shown = [];
        window.Notification = class extends EventTarget {
            static permission = "granted";
            static requestPermission = async () => "granted";
            constructor(title, {body}) { super(); shown.push([title, body]); }
        };
    """)
    page = visitor.sign_in()
    go(page, "/settings")
    page.get_by_label("Notify me").check()
    page.get_by_label("Theme").select_option("dark")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    host.ask(host.create(), "Count")
    page.wait_for_function("() => shown.length")
    assert page.evaluate("shown") == [["Finished: Count", "done: Count"]]
