from tools import api_reference


def test_the_committed_page_is_current():
    page = api_reference.PAGE.read_text(encoding="utf-8")
    assert page == api_reference.render(), "Run `python -m tools.api_reference`."
