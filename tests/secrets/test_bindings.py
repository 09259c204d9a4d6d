import pytest

from rota.core.errors import Forbidden, Invalid
from rota.secrets.bindings import Binding

FORGE = Binding.from_typed([" Forge.test ", "127.0.0.1:3000", "[::1]:3000"], [], "repos/acme/")


@pytest.mark.parametrize(
    "url",
    [
        "https://forge.test/repos/acme",
        "https://FORGE.test:443/repos/acme/app?next=../x",
        "http://127.0.0.1:3000/repos/acme/",
        "http://[::1]:3000/repos/acme/app",
    ],
)
def test_a_key_reads_where_it_is_bound_and_posts_nowhere(url):
    FORGE.check("forge", url, "get")
    with pytest.raises(Forbidden, match=r"with POST.*--method GET --method POST --path /repos/acme`"):
        FORGE.check("forge", url, "POST")


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("https://forge.test.other.test/repos/acme", "--host forge.test.other.test "),
        ("https://sub.forge.test/repos/acme", "to sub.forge.test"),
        ("https://forge.test@other.test/repos/acme", "to other.test"),
        ("https://forge.test:8443/repos/acme", "--host forge.test:8443"),
        ("http://127.0.0.1:3001/repos/acme", "to 127.0.0.1:3001"),
        ("http://forge.test/repos/acme", "plain HTTP.*--allow-http`"),
        ("https://forge.test/repos/acme-private", "outside /repos/acme"),
        ("https://forge.test/repos/acme/../other", "outside"),
        ("https://forge.test/repos/acme/%2e%2e%2fother", "outside"),
        ("https://other.test\\@forge.test/repos/acme", "whole URL"),
        ("https://forge.\ntest/repos/acme", "whole URL"),
        ("ftp://forge.test:443/repos/acme", "whole URL"),
        ("https://forge.test:lots/", "whole URL"),
    ],
)
def test_anywhere_else_is_refused_with_the_way_out(url, words):
    with pytest.raises(Forbidden, match=words):
        FORGE.check("forge", url, "GET")


def test_plain_http_on_the_home_network_takes_a_word_from_the_person():
    uses = [("http://nas.test:8080/v1", "POST")]
    with pytest.raises(Invalid, match="--allow-http"):
        Binding.from_typed([], [], uses=uses)
    Binding.from_typed([], [], allow_http=True, uses=uses).check("nas", *uses[0])


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ((["https://forge.test"], []), "no https://"),
        ((["*.forge.test"], []), "wildcard"),
        ((["forge.test:70000"], []), "HOST:PORT"),
        ((["forge.test"], ["FETCH"]), "not a method"),
        ((["forge.test"], [], "/repos/*"), "A path is"),
        (([], [], "/repos"), "--host"),
    ],
)
def test_a_mistyped_binding_is_refused(typed, words):
    with pytest.raises(Invalid, match=words):
        Binding.from_typed(*typed)
