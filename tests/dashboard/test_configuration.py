import stat

import pytest

SECRET = "made-up-secret-value"
FILE = f"""\
# My settings
[discovery]
search_paths = []   # none

[providers.mine]
adapter = "text"
command = ["echo", "one"]
env = {{ MY_KEY = "{SECRET}" }}
"""


@pytest.fixture
def file(world):
    world.config_file.write_text(FILE)
    return world.config_file


def send(visitor, step, old, new, form=None):
    form = form or visitor.form()
    assert old in form["text"]
    return visitor.post(f"configuration/{step}", **form | {"text": form["text"].replace(old, new)})


def test_an_edit_is_previewed_applied_audited_and_used_by_a_running_server(world, file, visitor):
    server = world.server()
    assert server.call("ask_provider", provider_id="mine", prompt="Hi")["output"] == "one"
    preview = send(visitor, "preview", '"one"', '"two"')
    assert '<div class="added" data-old="" data-new="7"><span>+command' in preview.text
    assert file.read_text() == FILE

    applied = send(visitor, "apply", '"one"', '"two"')
    assert file.read_text() == FILE.replace('"one"', '"two"')
    assert server.call("ask_provider", provider_id="mine", prompt="Hi")["output"] == "two"
    audit = world.cli("audit", "--json").stdout
    assert '"dashboard"' in audit
    assert SECRET not in visitor.get("configuration").text + preview.text + applied.text + audit


def test_mode_symlink_byte_order_mark_and_line_ends_survive(world, file, visitor):
    content = ("\ufeff" + FILE.replace("\n", "\r\n").replace("settings\r\n", "settings\n")).encode()
    (target := world.home / "dotfile.toml").write_bytes(content)
    target.chmod(0o640)
    file.unlink()
    file.symlink_to(target)
    assert send(visitor, "apply", "adapter", "local = true\nadapter").status_code == 200
    assert file.is_symlink()
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert target.read_bytes() == content.replace(b"adapter", b"local = true\r\nadapter")


def test_a_file_that_changed_meanwhile_is_left_alone(file, visitor):
    form = visitor.form()
    file.write_text(changed := FILE.replace(SECRET, "another-made-up-secret"))
    refused = send(visitor, "apply", '"one"', '"two"', form)
    assert (refused.status_code, file.read_text()) == (409, changed)
    assert "has changed since" in refused.text


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("search_paths", "serch_paths", 'Did you mean "search_paths"'),
        ('"text"', '"txet"', 'Unknown adapter "txet"'),
        ('command = ["echo", "one"]', "", "needs command"),
        ("[discovery]", "[discovery", "line 2"),
        ("# My settings", '[combos.pair]\nattempts = ["nobody"]', 'combos.pair: Unknown provider "nobody"'),
        ('"text"', '"<hidden-1>"', 'Unknown adapter "<hidden-1>"'),
        ("MY_KEY", "MY_NAME", "would be shown"),
    ],
)
def test_what_the_server_would_refuse_is_not_written(file, visitor, old, new, said):
    refused = send(visitor, "apply", old, new)
    assert (refused.status_code, file.read_text()) == (400, FILE)
    assert said in refused.text
    assert SECRET not in refused.text


def test_replacing_a_secret_is_announced_and_shows_neither(file, visitor):
    preview = send(visitor, "preview", "<hidden-1>", "brand-new").text
    assert "This removes the secret" in preview
    assert "brand-new" not in preview
    assert "brand-new" not in send(visitor, "apply", "<hidden-1>", "brand-new").text
    assert file.read_text() == FILE.replace(SECRET, "brand-new")


def test_a_broken_file_can_be_mended_without_showing_its_secret(file, visitor):
    file.write_text(FILE.replace("[discovery]", "[discovery"))
    assert "not valid TOML" in visitor.words("providers")
    assert SECRET not in visitor.get("configuration").text
    send(visitor, "apply", "[discovery", "[discovery]")
    assert file.read_text() == FILE


def test_a_missing_file_is_created_private_and_a_read_only_one_is_respected(file, visitor):
    file.unlink()
    send(visitor, "apply", "", "# New\n")
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == ("# New\n", 0o600)
    file.chmod(0o400)
    assert "read-only" in send(visitor, "apply", "New", "Newer").text
    assert file.read_text() == "# New\n"


def test_turning_the_audit_log_off_is_audited(world, file, visitor):
    send(visitor, "apply", "# My settings", '[audit]\nlevel = "none"')
    assert '"dashboard"' in world.cli("audit", "--json").stdout
