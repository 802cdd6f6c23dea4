"""Print what AWS's own code signs at a given time, to compare the host's signatures with."""

import argparse
import sys
from datetime import datetime
from unittest.mock import patch
from urllib.parse import parse_qsl

# The linters' environment lacks these.
# mypy: disable-error-code="import-not-found"
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import CredentialProvider, Credentials


def main() -> None:
    args = _parse()
    sys.addaudithook(_refuse_network)
    credentials = Credentials(args.key_id, args.secret, args.session_token)
    with patch("botocore.auth.get_current_datetime", return_value=args.at):
        if args.sts_url:
            print(_sts_url(credentials, args.region, args.sts_url, args.sts_query))
        else:
            print(_msk_token(credentials, args.region))


def _msk_token(credentials: Credentials, region: str) -> str:
    # The signer's other entry points search the credential chain.
    provider = CredentialProvider()
    provider.load = lambda: credentials
    token, _ = MSKAuthTokenProvider.generate_auth_token_from_credentials_provider(region, provider)
    return str(token)


def _sts_url(credentials: Credentials, region: str, url: str, query: str) -> str:
    request = AWSRequest("GET", url, params=dict(parse_qsl(query, keep_blank_values=True)))
    SigV4QueryAuth(credentials, "sts", region, expires=900).add_auth(request)
    return str(request.prepare().url)


def _refuse_network(event: str, _: tuple[object, ...]) -> None:
    if event.startswith("socket."):
        raise RuntimeError(f"signing must not use the network, but tried {event}")


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/msk-token", description=__doc__)
    parser.add_argument("--region", required=True)
    parser.add_argument("--at", required=True, type=timestamp, metavar="YYYYMMDDTHHMMSSZ")
    parser.add_argument("--key-id", required=True)
    parser.add_argument("--secret", required=True)
    parser.add_argument("--session-token")
    parser.add_argument("--sts-url", help="print a presigned GET of this URL, not an MSK token")
    parser.add_argument("--sts-query", help="its query, form-encoded: Action=AssumeRole&...")
    args = parser.parse_args()
    if bool(args.sts_url) != bool(args.sts_query):
        parser.error("--sts-url and --sts-query go together")
    return args


def timestamp(text: str) -> datetime:
    return datetime.strptime(text, "%Y%m%dT%H%M%SZ")


if __name__ == "__main__":
    main()
