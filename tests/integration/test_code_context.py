"""The code that is shown around a change."""

import json
import re

import pytest

from reviewer.config.settings import Settings
from reviewer.engines import tools
from reviewer.files.source import parse
from reviewer.review.preparation import first_requests
from tests.support.fakes import module
from tests.support.local_review import change_and_tree, local_tree, rows
from tests.support.sizes import requests_for

DEFINITIONS = {
    "a.py": ("class Cart:\n    @cached\n    async def {}(\n        self,\n    ) -> int:", "        ", ""),
    "a.js": ("export const {} = async (items) => {{", "  ", "};"),
    "a.ts": ("export class Cart {{\n  private async {}(items: Item[]): Promise<number> {{", "    ", "  }\n}"),
    "a.go": ("func (c *Cart) {}(items []Item) (int, error) {{", "\t", "}"),
    "a.rs": ("impl Cart {{\n    pub(crate) fn {}<T>(&self) -> u32 {{", "        ", "    }\n}"),
    "a.rb": ("class Cart\n  def self.{}(items)", "    ", "  end\nend"),
    "a.java": ("class Cart {{\n    public Map<String, Item> {}(int a) throws E {{", "        ", "    }\n}"),
    "a.cs": ("class Cart\n{{\n    public static int? {}(int a)\n    {{", "        ", "    }\n}"),
    "a.c": ("static const char *{}(struct cart *c,\n        int n)\n{{", "    ", "}"),
    "a.cc": ("std::vector<int> Cart::{}(int n) {{", "  ", "}"),
    "a.kt": ("class Cart {{\n    override fun {}(a: Int): Int {{", "        ", "    }\n}"),
    "a.php": ("<?php\nclass Cart {{\n    public function {}($items) {{", "        ", "    }\n}"),
}


@pytest.mark.parametrize("path", DEFINITIONS)
def test_context_has_the_whole_changed_function_and_a_caller(world, path):
    opening, indent, closing = DEFINITIONS[path]

    def source(rate):
        def function(name, middle):
            steps = [f"{name}_step_{n}();" for n in range(20)]
            body = [*steps[:10], "seen = Set(", f"{indent}{middle}", ");", *steps[10:]]
            return "\n".join([opening.format(name), *(indent + line for line in body), closing, ""])

        functions = function("earlier", "0") + function("total_price", rate) + function("later", "0")
        return functions.replace("\n<?php", "")

    before = {path: source("RATE_A"), f"shop/{path}": "due = cart.total_price(items);\n", "x.js": "Set([]);\n"}
    (request,) = requests_for(world, before, {path: source("RATE_B")})

    shown = "\n".join(code for *_, code in rows(request.input))
    assert next(line for line in opening.format("total_price").split("\n") if "total_price" in line) in shown
    assert all(f"total_price_step_{n}()" in shown for n in range(20))
    assert "earlier_step" not in shown and "later_step" not in shown
    assert f"In shop/{path}:\n1  due = cart.total_price(items);" in block(request, "callers")
    assert "x.js" not in request.input


def block(request, name):
    match = re.search(rf"<({name}-\w+)>\n(.*)\n</\1>", request.input, re.DOTALL)
    return match[2] if match else ""


def uses_of(world, before, after, name="callers"):
    (request,) = requests_for(world, before, after)
    return block(request, name)


def test_uses_of_a_common_name_count_only_in_files_that_refer_to_its_module(world):
    before = {f"shop/other{n}.py": "def create(x):\n    return x\n\ncreate(1)\n" for n in range(90)}
    before |= {
        "shop/orders.py": "def create(cart):\n    return 0\n",
        "site/direct.py": "from shop.orders import create\n\n# create it\norder = create(cart)\n",
        "site/package.py": "from shop import create\n\nagain = create(cart)\n",
        "site/words.py": "import orders\n\ncreate = 'we create (it)'\nshow(create)  # create(it)\n",
        "site/stranger.py": "user = users.create(name)\n",
        "web/orders.js": "orders.create(cart);\n",
        "README.md": "Call orders.create(cart).\n",
    }
    uses = uses_of(world, before, {"shop/orders.py": "def create(cart, user):\n    return 0\n"})
    assert uses == "In site/direct.py:\n4  order = create(cart)\nIn site/package.py:\n3  again = create(cart)"


@pytest.mark.parametrize(
    ("path", "source", "user", "text"),
    [
        ("a/store.go", "func Save({}) {{\n}}\n", "a/main.go", "err := Save(x)"),
        ("a/store.go", "func Save({}) {{\n}}\n", "b/main.go", "err := a.Save(x)"),
        ("a/order_item.rb", "def save({})\nend\n", "views/x.erb", "<%= OrderItem.new.save %>"),
        ("a/models.py", "class Cart:\n    def save({}):\n        pass\n", "b/x.py", "cart.save()"),
        ("a/my-cart/index.ts", "function save({}) {{\n}}\n", "b/x.vue", "import { save } from '../a/my-cart'"),
    ],
)
def test_uses_of_a_common_name_are_found_in_each_language(world, path, source, user, text):
    uses = uses_of(world, {path: source.format("a"), user: f"{text}\n"}, {path: source.format("a, b")})
    assert f"In {user}:\n1  {text}" in uses


def test_context_of_a_long_function_is_its_signature_and_the_nearby_lines(world):
    source = "def long(argument):\n" + "".join(f"    step_{n}()\n" for n in range(2, 400))
    (request,) = requests_for(world, {"a.py": source}, {"a.py": source.replace("step_200(", "leap(")})
    assert {number for _, _, number, _ in rows(request.input)} == {*range(1, 6), *range(179, 221)}


def test_a_widespread_name_counts_only_where_the_line_points_at_the_changed_file(world):
    calls = ["URI.create(text)", "cache.create(key)", "self.create()", "pending_orders.create(cart)"]
    users = {f"app/u{n}.py": f"from shop import order\n\nresult = {calls[n % 4]}\n" for n in range(12)}
    before = users | {"shop/order.py": "def create(cart):\n    return 1\n"}
    (request,) = requests_for(world, before, {"shop/order.py": "def create(cart, coupon):\n    return 1\n"})
    uses = block(request, "callers")
    assert [call for call in calls if call in uses] == ["pending_orders.create(cart)"]


def test_only_the_imports_that_changed_lines_use_are_shown(world):
    filler = "".join(f"filler_{n} = 1;\n" for n in range(20))
    before = {
        "a.py": f"import os\nfrom shop import (\n    cart,\n    till,\n)\n{filler}",
        "a.c": f"#include <till.h>\n{filler}",
    }
    (request,) = requests_for(world, before, {path: f"{text}till();\n" for path, text in before.items()})
    shown = [code for *_, code in rows(request.input) if "filler" not in code and code != "till();"]
    assert shown == ["from shop import (", "    till,", ")"]


# A library in which `{}` stands for a body, and a line that uses its function, its constant and its type.
LIBRARIES = {
    "py": ("MAX_WAIT = 71\nclass WaitPlan:\n    size = 72\n", "def {}():\n    return {}\n", "def run():\n    {}\n"),
    "ts": ("export const MAX_WAIT = 71;\ntype WaitPlan = [72];\n", "export const {} = () => {};\n", "{};\n"),
    "tsx": ("export const MAX_WAIT = 71;\nenum WaitPlan {A = 72}\n", "function {}() {{ {} }}\n", "{};\n"),
    "js": ("const MAX_WAIT = 71;\nclass WaitPlan { a = 72 }\n", "exports.{} = function () {{ {} }};\n", "{};\n"),
    "go": ("const MAX_WAIT = 71\ntype WaitPlan [72]int\n", "func {}() int {{ return {} }}\n", "func run() {{ {} }}\n"),
    "rs": ("const MAX_WAIT: u8 = 71;\nstruct WaitPlan([u8; 72]);\n", "fn {}() {{ {} }}\n", "fn run() {{ {} }}\n"),
    "c": (
        "#define MAX_WAIT 71\ntypedef struct { int a[72]; } WaitPlan;\n",
        "char *{}(void) {{ {}; }}\n",
        "int run() {{ {}; }}\n",
    ),
    "cc": (
        "const int MAX_WAIT = 71;\nclass WaitPlan { int a[72]; };\n",
        "int ns::{}() {{ {}; }}\n",
        "int run() {{ {}; }}\n",
    ),
    "rb": ("MAX_WAIT = 71\nclass WaitPlan\n  72\nend\n", "def {}\n  {}\nend\n", "{}\n"),
    "java": (
        "class K {\n  static int MAX_WAIT = 71;\n}\nclass WaitPlan { int a = 72; }\n",
        "class L {{\n  int {}() {{ return {}; }}\n}}\n",
        "class A {{ int a = {}; }}\n",
    ),
    "cs": (
        "class K {\n  const int MAX_WAIT = 71;\n}\nclass WaitPlan { int a = 72; }\n",
        "class L {{\n  int {}() => {};\n}}\n",
        "class A {{ int a = {}; }}\n",
    ),
    "php": (
        "<?php\nconst MAX_WAIT = 71;\nclass WaitPlan { public $a = 72; }\n",
        "function {}() {{ {}; }}\n",
        "<?php {};\n",
    ),
}


@pytest.mark.parametrize("suffix", LIBRARIES)
def test_the_functions_constants_and_types_that_changed_lines_use_are_shown(world, suffix):
    head, function, user = LIBRARIES[suffix]
    library = f"{head}\n{function.format('set_wait', 73)}\n{function.format('in_string', 74)}"
    after = {f"app/a.{suffix}": user.format('set_wait(MAX_WAIT, WaitPlan("in_string()"))')}
    shown = uses_of(world, {f"lib/b.{suffix}": library}, after, "definitions")
    assert re.findall(r"\b7\d\b", shown) == ["71", "72", "73"]


def test_a_method_with_a_common_name_is_shown_only_if_the_call_points_at_it(world):
    before = {
        f"lib/{name}.py": f"class {name.title()}:\n    def get(self):\n        return '{name}!'\n"
        for name in ("cart", "cache")
    }
    shown = uses_of(world, before, {"a.py": "old_cart.get()\noptions.get()\n"}, "definitions")
    assert "cart!" in shown and "cache!" not in shown


def test_other_code_that_reads_or_sets_a_field_is_shown(world):
    source = "void stop(struct conn *c)\n{{\n  {}\n}}\n"
    reader = "int poll(struct conn *c)\n{\n  if(c->keep_alive)\n    wait();\n}\n"
    reader += "int other(int keep_alive) { /* c->keep_alive */ }\n"
    before = {"a.c": source.format(""), "net/b.c": reader}
    shown = uses_of(world, before, {"a.c": source.format("c->keep_alive = 0;")}, "other-uses-of-fields")
    assert "1  int poll(" in shown and "3    if(c->keep_alive)" in shown and "other" not in shown


def test_a_removed_function_has_its_callers_shown_but_an_edited_type_does_not(world):
    source = "class CartItem:\n    '''{}'''\n    pass\n"
    before = {
        "item.py": source.format("a") + "def old_total():\n    return 1\n",
        "b.py": "x: CartItem\ny = old_total()\n",
    }
    assert (
        uses_of(world, before, {"item.py": source.format("b").replace("pass", "...")}) == "In b.py:\n2  y = old_total()"
    )


def test_hidden_files_and_secrets_stay_out_of_the_context_and_of_read_definition(world):
    token = "ghp_" + "a1B2" * 9
    before = {
        "private/a.py": "def load_plan():\n    return HIDDEN\n",
        "b.py": f"def load_key():\n    return '{token}'\n",
    }
    world.open_pull(before | {".env": "def load_plan():\n  HIDDEN\n"}, {"c.py": "load_plan(load_key())\n"})
    change, tree = change_and_tree(world.repo.path, "main...feature", exclude=["private/"])
    (request,) = first_requests(change, tree, Settings())
    calls = [{"name": "load_key"}, *({"name": "load_plan", "path": path} for path in (None, "private/a.py", ".env"))]
    looked_up = "\n".join(tools.run_turn(tree, [("read_definition", json.dumps(call)) for call in calls]))
    for text in (request.input, looked_up):
        assert "def load_key" in text and token not in text and "HIDDEN" not in text


@pytest.mark.parametrize("fault", ["os.abort()", "signal.raise_signal(signal.SIGALRM)"])
def test_a_file_that_kills_the_parser_costs_only_its_own_syntax_tree(tmp_path, monkeypatch, fault):
    marker = "    source = text.encode"
    program = parse._PARSER.read_text().replace(marker, f"    import os\n    if 'fatal' in text: {fault}\n{marker}")
    (tmp_path / "parser.py").write_text(program)
    monkeypatch.setattr(parse, "_PARSER", tmp_path / "parser.py")
    files = parse.parse_files(
        [(f"{name}.py", ["LIMIT = 1", f"def {name}(): pass"]) for name in ("one", "fatal", "two")]
    )
    assert [list(file.by_name) for file in files] == [["LIMIT", "one"], ["fatal"], ["LIMIT", "two"]]


def test_read_definition_takes_a_qualified_name_or_a_path_and_otherwise_searches(world):
    source = "class {0}:\r\n    # Stores it.\r\n    def save(self):\r\n        return '{0}'\r\n"
    files = {
        "a/cart.py": source.format("Cart"),
        "b/user.py": source.format("User").encode("utf-16"),
        "c.yml": "retries: 3\n",
    }
    world.open_pull(files, {"x.py": "x = 1\n"})
    tree = local_tree(world.repo.path, "main...feature")

    def read(name, path=None):
        return tools.run_turn(tree, [("read_definition", json.dumps({"name": name, "path": path}))])[0]

    assert re.findall(r"\S+py:3-4", read("save")) == ["a/cart.py:3-4", "b/user.py:3-4"]
    assert read("User.save()") == read("save", "./b/") and "2      # Stores it." in read("save", "b")
    assert "'Cart'" not in read("User.save()")
    assert read("retries").endswith("c.yml:1: retries: 3")
    assert read("(").startswith("Give the name") and read("save", "nowhere").startswith("No such file")


def test_a_renamed_file_has_its_importers_shown(world):
    source = "export const rate = 1;\n"
    before = {"lib/my-tax.js": source, "a.js": "import { rate } from './lib/my-tax';\n", "b.js": "import './tax';\n"}
    world.open_pull(before, {"lib/my-tax.js": None, "lib/vat.js": source + "// VAT\n"})
    (request,) = first_requests(*change_and_tree(world.repo.path, "main...feature"), Settings())
    assert block(request, "callers") == "In a.js:\n1  import { rate } from './lib/my-tax';"


def test_each_chunk_of_a_long_new_file_has_the_imports_that_it_uses(world):
    requests = requests_for(world, {}, {"a.py": f"from shop import compute\n{module('a', 3000)}"})
    assert [request.input.count("from shop import compute") for request in requests] == [1, 1]


def test_deeply_nested_definitions_are_told_apart():
    (file,) = parse.parse_files([("a.java", [f"class C{n} {{" for n in range(3000)] + ["}"] * 3000)])
    assert [file.definition_at(number).name for number in (1, 3000, 3002, 6000)] == ["C0", "C2999", "C2998", "C0"]
