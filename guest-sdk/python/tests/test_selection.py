import os
from pathlib import Path

from project_case import ProjectTest

# isort: split
from penstock_build import imports, manifest, sections
from penstock_build.selection import Selection, select
from penstock_build.steps import BuildError

CONFIGURATION = """
[kafka.properties]
"ssl.key.location" = 'tls/client.der'
[processors.orders]
env = { TOKEN = "Bearer ${file:../word}" }
"""


def selected(settings: str = "") -> Selection:
    Path("pyproject.toml").write_text(f"[tool.penstock]\n{settings}")
    modules = imports.reachable(Path()) if Path("handler.py").exists() else []
    return select(Path(), manifest.read(Path()), modules)


def travelling(settings: str = "") -> set[str]:
    return set(map(str, selected(settings).travelling))


class SelectionTest(ProjectTest):
    def test_code_and_data_travel(self) -> None:
        files = {
            "handler.py": "",
            "rates.json": '{"key": "EUR", "value": 1}',
            "shop/fees.toml": "[fees]",
            "issuer.pem": "-----BEGIN PUBLIC KEY-----",
        }
        self.write(files)
        self.assertEqual(travelling(), set(files))

    def test_no_secret_travels(self) -> None:
        self.write(
            {
                **dict.fromkeys((".env", "a/.token", ".aws/config", "prod.env", "store.JKS"), ""),
                **dict.fromkeys(("secrets/db", "word", "tls/client.der", "run.log", "a.wasm"), ""),
                "deploy/live.toml": CONFIGURATION,
                "penstock.toml.orig": "",
                "account.json": '{"private_key": "-----BEGIN RSA PRIVATE KEY-----"}',
                "signing.json": '{"kty": "EC", "d": "a"}',
                "client.properties": "sasl.jaas.config=a",
                "records.jsonl": "",
                "from-production.jsonl": '{"topic": "orders", "value": "a"}\n{}',
                "environment/pyvenv.cfg": "",
                "environment/module.py": "",
            }
        )
        Path("settings").symlink_to(".env")
        Path("cloud").symlink_to(".aws")
        Path("alias").symlink_to("word")
        self.assertEqual(travelling(), set())

    def test_what_git_ignores_stays_unless_it_is_imported(self) -> None:
        self.write(
            {
                ".git/HEAD": "",
                ".gitignore": "*.csv\n",
                "app/.gitignore": "/made/\n!kept.csv\n",
                "app/deep/.gitignore": "local*\n",
                **dict.fromkeys(("app/dump.csv", "app/kept.csv", "app/deep/local.json"), ""),
                **dict.fromkeys(("app/made/order_pb2.py", "app/made/a.bin"), ""),
                "app/handler.py": "from made import order_pb2",
            }
        )
        os.chdir("app")
        self.assertEqual(travelling(), {"handler.py", "kept.csv", "made/order_pb2.py"})

    def test_private_code_travels_only_if_it_is_imported_and_is_then_listed(self) -> None:
        self.write(
            {
                ".gitignore": "local_*.py\n",
                "handler.py": "def handle(record):\n    import local_rates, credentials",
                **dict.fromkeys(("local_settings.py", "secrets/prod.py", "local_rates.py"), ""),
                **dict.fromkeys(("credentials.py", "plugins/token.py", "env.py"), ""),
            }
        )
        selection = selected()
        self.assertEqual(selection.withheld(), [Path("local_settings.py"), Path("secrets/prod.py")])
        self.assertEqual(selection.imported, [Path("credentials.py"), Path("local_rates.py")])
        self.assertNotIn(Path("local_settings.py"), selection.for_the_build(Path()))
        self.assertIn("secrets/prod.py", travelling('include = ["secrets/"]'))

    def test_imports_through_a_changed_module_path_count(self) -> None:
        self.write(
            {
                ".gitignore": "made/\n",
                "handler.py": "import sys, secrets\nsys.path.append('made')\nimport order_pb2",
                "made/order_pb2.py": "import money.units",
                **dict.fromkeys(("made/money/__init__.py", "made/money/units.py"), ""),
                **dict.fromkeys(("made/secrets.py", "made/other.py"), ""),
            }
        )
        self.assertEqual(selected().withheld(), [Path("made/other.py"), Path("made/secrets.py")])

    def test_include_and_exclude_decide(self) -> None:
        self.write(dict.fromkeys((".data/a", ".data/b", "public.key", "docs/a.py", "a.csv"), ""))
        settings = 'include = [".data/", "./public.key"]\nexclude = ["docs", "*.csv", "b"]'
        self.assertEqual(travelling(settings), {".data/a", "public.key"})

    def test_a_mistyped_setting_fails(self) -> None:
        for settings, problem in (
            ('excludes = ["a"]', "unknown key excludes"),
            ('exclude = "a"', "not a list of strings"),
            ('include = ["a.csv"]', "a.csv .* matches no file"),
        ):
            self.assertRaisesRegex(BuildError, problem, selected, settings)

    def test_top_level_code_can_read_what_stays_behind_unless_it_is_hidden(self) -> None:
        self.write({".gitignore": "*.csv", "a.csv": "", ".env": "", "a.wasm": ""})
        selection = selected()
        self.assertEqual(selection.withheld(), [Path("a.csv")])
        self.assertEqual(selection.for_the_build(Path()), [Path("a.csv"), Path("pyproject.toml")])

    def test_links_are_followed_but_not_round_a_loop(self) -> None:
        self.write({"shared/a.py": "", "app/handler.py": ""})
        os.chdir("app")
        Path("shared").symlink_to("../shared")
        Path("loop").symlink_to(".")
        Path("broken").symlink_to("nowhere")
        self.assertEqual(travelling(), {"handler.py", "shared/a.py"})


class SectionsTest(ProjectTest):
    def test_a_file_is_one_custom_section(self) -> None:
        section = sections.File("/0/é", b"x" * 200).section()
        self.assertEqual(section, b"\0\xdd\x01\x14penstock:file@1/0/\xc3\xa9" + b"x" * 200)

    def test_past_a_limit_the_largest_are_named(self) -> None:
        sizes = {"/2/big/a": 50 << 20, "/2/big/b": 50 << 20, "/0/dump.csv": 28 << 20}
        sections.check_limits(sizes)
        for more, problem in (
            ({"/python/a": 1}, r"128 MiB.* dependency big \(100.0 MiB\), the project's dump.csv"),
            ({f"/2/many/{n}": 0 for n in range(50_000)}, r"largest: the dependency many \(50,000"),
            ({"/0/" + "a" * 1022: 0}, "at most 1024 bytes"),
        ):
            self.assertRaisesRegex(BuildError, problem, sections.check_limits, sizes | more)
