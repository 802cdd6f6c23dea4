from pathlib import Path

from project_case import ProjectTest

# isort: split
from penstock_build import private


def travelling() -> set[str]:
    files = (path for path in Path().rglob("*") if path.is_file())
    return {str(path) for path in files if not private.why(Path(), path)}


class PrivateTest(ProjectTest):
    def test_likely_secrets_stay(self) -> None:
        self.write(
            {
                **dict.fromkeys(("token.txt", "password.txt", "api_key", "env.prod"), "a b"),
                **dict.fromkeys(("github-token.txt", "db_password", "API_KEY.prod"), "a1b2\n"),
                "a.yaml": "db:\n  password: hunter # old",
                "b.json": '{"name": "a", "clientSecret": "abc"}',
                "c.ini": "[api]\napi_key = 12345",
                "d.toml": "url = 'postgres://shop:hunter@db/shop'",
                "e.conf": "export SLACK_TOKEN=abcd-0123456789-abcdef",
                "f.xml": "<db><password>hunter</password></db>",
                "more.jsonl": '{"key": "o1", "value": {"id": 1}}\n',
                "more.json": '{"key": "o1", "value": 1}\n{"key": "o2", "value": 2}\n',
                "export.json": '[{"topic": "orders", "offset": 7, "value": "a"}]',
            }
        )
        self.assertEqual(travelling(), set())

    def test_data_that_only_resembles_a_secret_travels(self) -> None:
        files = {
            "data/limits.json": '[{"topic":"orders","value":3}]',
            "data/pairs.json": '[{"key": "a", "value": 3, "offset": 1}]',
            "data/rates.jsonl": '{"key": "EUR", "value": 1, "since": 2020}',
            "tokens.txt": "the\nof\n",
            "common_passwords.txt": "123456\nqwerty\n",
            "reset_password.txt": "Your new password: {password}",
            "password.html": "<input>",
            "coins.json": '{"token": "USDC", "secret": false, "fields": ["password", "a"]}',
            "schema.json": '{"password": {"type": "string"}, "api_key": "string"}',
            "blank.yaml": 'password:\nsecret: ""\napi_key: ${KEY}\npassword_length: 8\n',
            "locales/fr.json": '{"password": "Mot de passe"}',
        }
        self.write(files)
        self.assertEqual(travelling(), set(files))
