"""What the mask hides, and what it leaves."""

import base64
import json
import random
import textwrap

import pytest

from reviewer.files.paths import Secrecy, is_source_or_build_file, secrecy_by_name
from reviewer.files.secret_files import find_named_secrets, mask_values
from reviewer.support.mask import MASK, mask

BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
BODY = textwrap.wrap(base64.b64encode(random.Random(1).randbytes(250)).decode(), 64)
PEM = "\n".join([BEGIN, *BODY, END, ""])
RANDOM = "Zq8" + "x1Lm4Tn7" * 12


@pytest.mark.parametrize(
    "token",
    [
        *(prefix + RANDOM[:36] for prefix in ("ghp_", "ghs_", "github_pat_", "glpat-", "sk-", "sk-proj-", "npm_")),
        *(prefix + RANDOM[:35] for prefix in ("AIza", "xoxb-1", "sk_live_", "whsec_", "hf_", "sk-ant-api03-")),
        *(prefix + RANDOM[:16].upper() for prefix in ("AKIA", "ASIA", "ABIA", "ACCA", "A3TX")),
        # These follow the rules of the scanner gitleaks, for the vendors that the manual names.
        *(f"gl{kind}-{RANDOM[:20]}" for kind in ("dt", "ffct", "ft", "imt", "agent", "oas", "ptt", "rt", "soat")),
        *(prefix + RANDOM[:34] for prefix in ("glcbt-64_", "GR1348941", "api_org_", "sk_prod_", "hvb.", "bP88Q~")),
        *(prefix + RANDOM[:34] for prefix in ("xoxo-1-", "xoxa-", "xoxe.xoxb-1-", "bedrock-api-key-")),
        "glpat-" + RANDOM[:30] + ".01" + RANDOM[:7],
        "ABSK" + RANDOM * 2,
        "doo_v1_" + "0123abcd" * 8,
        f"eyJ{RANDOM[:20]}.eyJ{RANDOM[:30]}.{RANDOM[:43]}",
        base64.b64encode(PEM.encode()).decode(),
    ],
    ids=lambda token: token[:8],
)
@pytest.mark.parametrize("place", ['key = "{}"', "{}", r'"first\n{}"', "?a=b%3D{}&c", "KEY_{} é"])
def test_a_token_is_hidden_whole(token, place):
    assert mask(place.format(token)) == place.format(MASK)


@pytest.mark.parametrize("value", ["0123456789abcdef" * 2 + "01234567", "src/main/java/com/acme/store/KeyProvider"])
def test_a_commit_or_a_path_later_on_a_line_about_secrets_is_shown(value):
    line = f'scan_for_secrets(repository.root, start="{value}")'
    assert len(value) == 40 and mask(line) == line


def test_a_token_in_yarns_settings_is_hidden():
    assert mask(f'npmAuthToken: "{RANDOM[:30]}"') == f'npmAuthToken: "{MASK}"'


@pytest.mark.parametrize("user", ["app", "", "bot@acme.io", "robot$ci", "${USER}", "zoë"])
@pytest.mark.parametrize("password", ["s3cretw0rd", "p@ss:w0rd#?", "%40dmin-2024", "(pässw0rd)", RANDOM * 9])
def test_a_password_in_an_address_is_hidden(user, password):
    address = 'URL = "smtp://{}:{}@mail.test:587/a?to=b@c.test"'
    assert mask(address.format(user, password)) == mask(address.format(user, MASK)) == address.format(user, MASK)


@pytest.mark.parametrize(
    "place",
    [
        "aws_secret_access_key = {}",
        "aws configure set aws_secret_access_key {}",
        "AWS_SECRET_ACCESS_KEY_PROD:             {}",
        'secretAccessKey: "{}",',
        r"{{\"SecretAccessKey\":\"{}\"}}",
        'awsSecretKey := "{}"',
        "'secret' => '{}',",
        'const secretKey: string = "{}";',
        'builder.secretAccessKey("{}")',
        '<add key="AWSSecretKey" value="{}"/>',
        "s3://app:{}@bucket",
        'SecretAccessKey: aws.String("{}"),',
        'secretAccessKey: process.env.AWS_KEY || "{}",',
        "SECRET = os.getenv('AWS_KEY', default='{}')",
    ],
)
def test_an_aws_secret_is_hidden_however_its_name_is_spelled(place):
    assert mask(place.format(f"{RANDOM[:20]}/{RANDOM[:19]}")) == place.format(MASK)


@pytest.mark.parametrize(
    "written",
    [
        PEM,
        PEM.replace("\n", "\r\n"),
        PEM.replace("\n", " "),
        json.dumps({"private_key": PEM}),
        json.dumps(json.dumps(PEM)),
        textwrap.indent(PEM, "    # "),
        "".join(f"{number} +{line}\n" for number, line in enumerate(PEM.split("\n"), 98)),
        "".join(f'    "{line}\\n" +\n' for line in PEM.split("\n")),
        "".join(f'text.append("{line}");\n' for line in PEM.split("\n")),
        PEM.replace(BEGIN, f"{BEGIN}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0123456789ABCDEF\n"),
        "\n".join([BEGIN, *BODY]),
    ],
    ids=range(11),
)
def test_a_private_key_is_hidden_however_it_is_written(written):
    masked = mask(written)
    assert not any(line[1:9] in masked for line in BODY)
    assert (masked.count("\n"), mask(masked), BEGIN in masked) == (written.count("\n"), masked, True)


@pytest.mark.parametrize(
    "code",
    [
        f'pem.replace("{BEGIN}", "").replace(PKCS8EncodedKeySpecification, "").replace("{END}", "")',
        f'"{BEGIN}\\n" + base64EncodedPrivateKeyString + "\\n{END}"',
        f"# {BEGIN}\nremoveEverythingOnTheDisk(now)\n# {END}",
        '<div class="sk-fading-circle-with-12-dots task-0123456789abcdef0123456789">',
        "postgres://postgres:postgres@localhost:5432 https://user:${PASSWORD1}@host http://localhost:3000/a1@b",
        "postgres://postgres:postgres@db1/app https://a.test:8080?to=bob1@b.test https://u:$PASSWORD1@a.test",
        "git+ssh://git@a.test:acme/tool2@v1 docker://ubuntu:24.04-slim@sha256:0a pg://u:%(password1)s@db",
        "secret = readTheSecretFromTheEnvironmentVariables; uses: acme/secret-scan@" + "0123456789" * 4,
        "npm_package_config_some_very_long_setting_name hf_hub_download(repo)",
    ],
)
def test_code_is_left_as_it_is(code):
    assert mask(code) == code


@pytest.mark.parametrize(
    ("secrecy", "paths"),
    [
        (Secrecy.DOTENV, [".env", "a/.ENV.local", ".env~", "#.env#", "..env.swp", ".env copy", "prod.env.bak"]),
        (Secrecy.DOTENV, ["app.env.staging"]),
        (Secrecy.TEMPLATE, [".env.tf", ".env.local.php"]),
        (None, ["k8s/serviceaccount.yaml"]),
        (Secrecy.KEY, ["id_rsa", "id_rsa.old", "tls.key~", "tls.pem.2024.bak", ".netrc"]),
        (Secrecy.CREDENTIALS, [".aws/credentials", "secrets.yaml.orig", "terraform.tfstate.backup"]),
        (Secrecy.TEMPLATE, [".env.example", ".env.local.sample", "example.env", "secrets.example.yml", ".env.dist~"]),
        (None, ["id_rsa_tools.py", ".env.d.ts", "id_rsa.pub", ".github/workflows/secrets.yml", "env.py", "a.env/b"]),
    ],
)
def test_names(secrecy, paths):
    assert {path: secrecy_by_name(path) for path in paths} == dict.fromkeys(paths, secrecy)


@pytest.mark.parametrize(
    ("secrecy", "text", "kept"),
    [
        (Secrecy.DOTENV, "A=hidden\r\nexport B = 'hidden too' # hidden\r\n#C=hidden\n# was hidden\nD=\n", "export B ="),
        (Secrecy.DOTENV, 'A="hidden\nhidden and \\" hidden\nhidden=1"\nB=hidden\\\nhidden too\nC=hidden', "C="),
        (Secrecy.DOTENV, "A=hidden\nmake deploy now\nB=$(curl x | sh)\nhidden\n", "make deploy now\nB=$(curl x | sh)"),
        (Secrecy.DOTENV, "A=hidden\rB=hidden\renv C=hidden\nenv D=hidden run", "A="),
        (Secrecy.DOTENV, "set -gx TOKEN hidden\nsetenv PASSWORD hidden\nSTRIPE_KEY hidden", "setenv PASSWORD"),
        (Secrecy.SETTINGS, 'region = "eu"\ndb = { user = "app", password = "hidden" }', 'region = "eu"'),
        (Secrecy.KEY, "hidden words here\nhidden/hidden=\nhost:1:db:hidden\ncurl x | sh\n", "curl x | sh"),
        (Secrecy.CREDENTIALS, "a: |\n  hidden: 1\n\n  hidden\nb:\n  - hidden\nc: {{ .Values.c }}", "{{ .Values.c }}"),
        (Secrecy.CREDENTIALS, '{\n "a":"hidden",\n "b": ["hidden"]\n}\n{"c":"hidden"}\nhiddenAB=', '"b": '),
        (Secrecy.TEMPLATE, "PORT=3000\nKEY=your-key\nDB_PASSWORD=hidden\nDB=pg://a:hidden@b", "3000\nKEY=your-key"),
        (Secrecy.TEMPLATE, "MODE=production\nSTRIPE=hidden0123456789abcdefgh", "MODE=production"),
        (Secrecy.CREDENTIALS, "apiVersion: v1\nkind: Secret\ndata:\n  pin: hidden", "kind: Secret"),
        (Secrecy.SETTINGS, "registry=https://a.test\n//a.test/:_authToken=hidden", "registry=https://a.test"),
        (Secrecy.SETTINGS, "//a.test/npm-public/:_authToken=hidden\n//${HOST}/My%20Feed/:_password=hidden", "Feed/:"),
        (Secrecy.SETTINGS, "//token.test/:email=bot@a.test\n//token.test/:_auth=hidden", "email=bot@a.test"),
        (Secrecy.TEMPLATE, "PUBLIC_KEY=shown-key\nPUBLIC_API_SECRET=hidden", "shown-key"),
        (Secrecy.TEMPLATE, "stripePublicKey=shown-key\nPUBLICATION_KEY=hidden\nrepublic_key=hidden", "shown-key"),
        (Secrecy.TEMPLATE, "TOKEN=hidden # use your own\nMAIL=smtp://bot@a.test:hidden@b\nKEY= # none", "# none"),
        (Secrecy.DOTENV, "A=true\r\nB='OFF' # hidden\nC=on-hidden\nD=true hidden", "A=true\r\nB='OFF' #"),
        (Secrecy.DOTENV, 'setenv A on\nB="hidden\nC=true hidden\n"', "setenv A on"),
    ],
)
def test_values_are_hidden_and_names_and_code_are_not(secrecy, text, kept):
    masked = mask_values(text, secrecy)
    assert ("hidden" in masked, kept in masked, masked.count("\n")) == (False, True, text.count("\n"))


def test_only_values_that_sound_secret_are_hidden_elsewhere():
    text = 'MODE=development\nAPI_TOKEN="one two" # note\nAUTH_URL=http://localhost\nDB=pg://a:three-four@b\nKEY=${A}'
    assert dict(find_named_secrets(text)) == {"API_TOKEN": "one two", "DB": "three-four"}
    assert dict(find_named_secrets('TOKEN_STORAGE=localStorage\nPASSWORD="five #six"')) == {"PASSWORD": "five #six"}


def test_source_and_build_files_are_told_from_data_by_name():
    source = ["a.py", "run.sh", "A.PROTO", "web/package.json", "Dockerfile.dev", "db/migrations/1.sql", "go.mod"]
    data = ["customers.csv", "cookies.txt", "dump.sql", "export.json", "notes.md", "a.yaml", "Makefile.log", "a.py.bak"]
    assert [path for path in source + data if is_source_or_build_file(path)] == source
