"""Pure functions only: nothing here resolves a name or opens a connection."""

import pytest

from ledger.delivery.http.addresses import Url, is_allowed
from ledger.errors import Invalid
from tests.support import processes

PRIVATE = (
    "127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.192 198.18.0.1 "
    "224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fc00::1 fec0::1 ff0e::1 ::ffff:127.0.0.1 "
    "::ffff:10.0.0.1 ::127.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1"
)


def test_private_addresses_are_refused_in_every_form():
    assert [address for address in PRIVATE.split() if is_allowed(address)] == []


def test_public_addresses_are_allowed():
    assert all(map(is_allowed, ["93.184.216.34", "2606:4700::1", "::ffff:93.184.216.34", "64:ff9b::93.184.216.34"]))


def test_listed_networks_open_only_themselves(settings):
    settings.MODLEDGER_WEBHOOK_NETWORKS = ["10.1.0.0/16", "::1/128"]
    addresses = ["10.1.2.3", "::ffff:10.1.2.3", "::1", "10.2.0.1", "127.0.0.1"]
    assert list(map(is_allowed, addresses)) == [True, True, True, False, False]


def test_mistyped_network_stops_the_program_with_its_name():
    done = processes.run("check", MODLEDGER_WEBHOOK_NETWORKS="10.0.0.0/8, 10.0.0/33")
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "MODLEDGER_WEBHOOK_NETWORKS" in done.stderr


@pytest.mark.parametrize(
    ("text", "origin", "target"),
    [
        ("HTTPS://Forum.Example", "https://forum.example", "/"),
        ("http://[::1]:81/a?b=c&d=%20#e", "http://[::1]:81", "/a?b=c&d=%20"),
        ("https://me:pw@bücher.example:443/ü", "https://xn--bcher-kva.example", "/%C3%BC"),
    ],
)
def test_url_is_split_into_what_may_be_shown_and_what_is_sent(text, origin, target):
    assert (Url.parse(text).origin, Url.parse(text).target) == (origin, target)


def test_what_is_not_a_web_url_is_refused():
    for text in (
        *("", "localhost", "file:///a", "ftp://localhost:21/", "http://", "http://[::1", "http://a..b/"),
        *("http://localhost:0/", "http://localhost:99999/", "http://localhost/\r\nX: y", "http://localhost/\ud800"),
        *("http://a\\@localhost/", "http://local%68ost/", "http://a\u2025b/", "http://localhost/" + "a" * 2000),
    ):
        with pytest.raises(Invalid):
            Url.parse(text)


@pytest.mark.parametrize(
    ("host", "in_ascii"),
    [
        ("straße.example", "xn--strae-oqa.example"),
        ("BÜCHER.example", "xn--bcher-kva.example"),
        ("a_b.example", "a_b.example"),
    ],
)
def test_host_is_spelled_as_browsers_spell_it(host, in_ascii):
    assert Url.parse(f"https://{host}/").host == in_ascii
