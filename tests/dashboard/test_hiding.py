import pytest
from hypothesis import given
from hypothesis import strategies as st

from athena.dashboard.hiding import hide
from athena.model.errors import UsageError


@pytest.mark.parametrize(
    "text",
    [
        'env = { MY_KEY = "hunter2", OTHER = "x" }',
        "env.my_token = 'hunter2'",
        '"A_SECRET" = "quote \\" hunter2"',
        'PASSWORD = """\nline\nhunter2\n"""',
        "PASSWORD = '''\nhunter2'''",
        'ANTHROPIC_CUSTOM_HEADERS = "X-Team: hunter2"',
        'URL = "postgres://me:hunter2@db/shop"',
        'URL = "https://proxy.example/?key=hunter2"',
        'command = ["tool", "--api-key", # mine\n "hunter2"]',
        'command = ["tool", "--token=hunter2"]',
        'command = ["tool", "-H", "X-Api-Key: hunter2"]',
        'setup = "tool --password hunter2 install"',
        '# OLD_KEY = "hunter2"',
        "# password: hunter2",
        "model = 'x' # was sk-ant-hunter2hunter2hunter2",
        'X = "hunter2hunter2hunter2hunter2"',
        'A_KEY = "hunter2-too"\nOTHER = "again hunter2-too"',
        'MY_KEY = "hunter2',
        "MY_KEY = not quoted hunter2",
        'MY_KEY: "hunter2"',
    ],
)
def test_a_secret_is_hidden_and_comes_back(text):
    hidden = hide(text)
    assert "hunter2" not in hidden.text
    assert hidden.restore(hidden.text) == text


def test_what_is_no_secret_stays_readable():
    text = """
        [providers.monkey]  # The key point: it is cheap and quick.
        auth = "api_key"
        model = "claude-sonnet-4-5-20250929"
        pass_env = ["AWS_SECRET_ACCESS_KEY", "HOME"]
        env = { ANTHROPIC_BASE_URL = "http://127.0.0.1:4000" }
    """
    assert hide(text).text == text


@given(st.lists(st.sampled_from([*"\"'#=,[]\\ \n", '"""', "\r\n", "A_KEY", "x", '"<hidden-1>"', "# <hidden-2>"])))
def test_any_text_survives_an_edit_that_changes_nothing(pieces):
    hidden = hide(text := "".join(pieces))
    assert hidden.restore(hidden.text) == text


@pytest.mark.parametrize("edited", ['NAME = "<hidden-1>"', 'A_KEY = "<hidden-1>"\nmodel = "<hidden-1>"'])
def test_a_secret_cannot_be_moved_to_where_it_would_show(edited):
    with pytest.raises(UsageError, match="would be shown"):
        hide('A_KEY = "hunter2"').restore(edited)


@pytest.mark.parametrize("value", ["'<hidden-1>'", '"<hidden-1"', '"x<hidden-1>"', '"<hidden-2>"'])
def test_a_damaged_marker_does_not_become_the_secret(value):
    with pytest.raises(UsageError, match="no whole marker"):
        hide('A_KEY = "hunter2"').restore(f"A_KEY = {value}")
