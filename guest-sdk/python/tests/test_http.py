import time
import unittest
from email.utils import formatdate

from penstock_sdk import Outcome, Record, http, reject
from penstock_sdk.http import Response
from penstock_sdk.testing import FakeHttp, record, run


def post(item: Record) -> Outcome:
    response = http.post(item.text(), json={"a": 1}, headers={"X-Id": "7"}, timeout=2)
    return reject(response.json())


class HttpTest(unittest.TestCase):
    def test_sends_json(self) -> None:
        fake = FakeHttp().on("post", "https://a.test/%C3%A9", lambda sent: Response(body=sent.body))
        self.assertEqual(run(post, record("https://a.test/é "), http=fake).reason, "{'a': 1}")
        [sent] = fake.requests
        self.assertEqual(sent.headers, (("x-id", "7"), ("content-type", "application/json")))
        self.assertEqual(sent.timeout_ms, 2000)

    def test_a_bad_response_is_not_the_records_fault(self) -> None:
        fake = FakeHttp().on("POST", "https://a.test/", Response(body="<html>"))
        self.assertEqual(run(post, record("https://a.test/"), http=fake).verdict, "retry")

    def test_the_fake_denies_by_default(self) -> None:
        self.assertIn("HTTP-request-denied", run(post, record("https://a.test/")).reason)

    def test_a_denial_names_the_origin_and_the_setting_but_no_secret(self) -> None:
        url = "https://a.test:8/secret?secret"
        request = http.Request(method="GET", url=url, headers=(), body=b"", timeout_ms=None)
        error = http.HttpError("HTTP-request-denied", request)
        self.assertTrue(error.denied)
        self.assertRegex(str(error), "^GET https://a.test:8 failed: .*allow_http")
        self.assertNotIn("secret", str(error))

    def test_refuses_a_bad_url_unsent(self) -> None:
        fake = FakeHttp()
        for url in ("a.test/x", "ftp://a.test/", "http://[", "https://me:secret@a.test/"):
            reason = run(post, record(url), http=fake).reason
            self.assertIn("HTTP-request-URI-invalid", reason)
            self.assertNotIn("secret", reason)
        self.assertEqual(fake.requests, [])

    def test_response_headers(self) -> None:
        self.assertEqual(Response(headers=[("A", "1"), ("a", "2")]).header("A"), "1, 2")
        values = ("3", "-1", "²", "soon", "Wed, 21 Oct 2015 07:28:00 GMT")
        delays = [Response(headers={"Retry-After": value}).retry_after for value in values]
        self.assertEqual(delays, [3, None, None, None, 0])

    def test_retry_after_as_a_date(self) -> None:
        later = time.time() + 120
        for date in (formatdate(later, usegmt=True), time.asctime(time.gmtime(later))):
            delay = Response(headers={"Retry-After": date}).retry_after
            self.assertAlmostEqual(delay or 0, 120, delta=10)

    def test_reads_a_body_by_its_byte_order_mark_or_its_charset(self) -> None:
        for encoding, kind in (
            ("utf-8-sig", "application/json"),
            ("utf-16", "text/plain; charset=latin-1"),
            ("utf-32", "text/plain"),
            ("cp1252", 'text/plain; Charset="Windows-1252"'),
            ("utf-8", "text/plain; charset=unheard-of"),
        ):
            response = Response(headers={"Content-Type": kind}, body='"€"'.encode(encoding))
            self.assertEqual((response.text(), response.json()), ('"€"', "€"))
        self.assertRaises(ValueError, Response(body=b'"\xff"').json)

    def test_takes_a_url_as_people_type_it(self) -> None:
        for typed, sent in (
            (" HTTPS://A.Test:443 \n", "https://a.test/"),
            ("http://a.test/é b?q=ü x#top", "http://a.test/%C3%A9%20b?q=%C3%BC%20x"),
            ("http://Faß.test:81/100%/%2F?a=5%", "http://xn--fa-hia.test:81/100%25/%2F?a=5%25"),
            ("http://[::1]:81/a/./b/../../../c//d/..", "http://[::1]:81/c//"),
            ("http://a.test:80/a/.b?c=/d", "http://a.test/a/.b?c=/d"),
            ("http://a.test:081/", "http://a.test:81/"),
            ("http://a.test:81/a/../b", "http://a.test:81/b"),
            ("http://a.test:81/a?", "http://a.test:81/a"),
            ("http://a.test/a\r\nb", "http://a.test/a%0D%0Ab"),
        ):
            fake = FakeHttp()
            run(post, record(typed), http=fake)
            self.assertEqual([request.url for request in fake.requests], [sent])

    def test_leaves_compression_to_the_host(self) -> None:
        def get(item: Record) -> None:
            http.get("https://a.test/", headers={"Accept-Encoding": item.text()})

        fake = FakeHttp()
        for encoding in ("gzip, br", "identity"):
            run(get, record(encoding), http=fake)
        sent = [request.header("accept-encoding") for request in fake.requests]
        self.assertEqual(sent, [None, "identity"])
