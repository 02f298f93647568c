"""The code that is shown around a change."""

import pytest

from reviewer.review.context.definitions import defined_name
from tests.support.fakes import module
from tests.support.local_review import rows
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
    "a.php": ("class Cart {{\n    public function {}($items) {{", "        ", "    }\n}"),
}


@pytest.mark.parametrize("path", DEFINITIONS)
def test_context_has_the_whole_changed_function_and_a_caller(world, path):
    opening, indent, closing = DEFINITIONS[path]

    def source(rate):
        def function(name, middle):
            steps = [f"{name}_step_{n}();" for n in range(20)]
            body = [*steps[:10], "seen: new Set(", f"{indent}{middle},", ");", *steps[10:]]
            return "\n".join([opening.format(name), *(indent + line for line in body), closing, ""])

        return function("earlier", "0") + function("total_price", rate) + function("later", "0")

    before = {path: source("RATE_A"), f"shop/{path}": "due = cart.total_price(items);\n", "x.js": "new Set([]);\n"}
    (request,) = requests_for(world, before, {path: source("RATE_B")})

    shown = "\n".join(code for *_, code in rows(request.input))
    assert next(line for line in opening.format("total_price").split("\n") if "total_price" in line) in shown
    assert all(f"total_price_step_{n}()" in shown for n in range(20))
    assert "earlier_step" not in shown and "later_step" not in shown
    assert f"shop/{path}:1: due = cart.total_price(items);" in request.input
    assert "x.js" not in request.input


def uses_of(world, before, after):
    (request,) = requests_for(world, before, after)
    return request.input.partition("<some-uses")[2]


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
    assert uses.split("\n")[1:-1] == [
        "site/direct.py:4: order = create(cart)",
        "site/package.py:3: again = create(cart)",
    ]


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
    assert f"{user}:1: {text}" in uses


IMPORTS = {
    "a.py": "import os\nfrom shop import (\n    cart,\n)",
    "a.ts": "import {\n  Cart,\n} from './cart';\nconst fs = require('fs');",
    "a.go": 'package a\nimport (\n\t"fmt"\n)',
    "a.rs": "use std::{\n    io,\n};",
    "a.java": "import java.util.List;",
    "a.cs": "using System.Linq;",
    "a.c": "#include <stdio.h>",
    "a.rb": "require 'json'",
    "a.php": "use App\\Cart;",
}


def test_each_changed_file_comes_with_its_imports(world):
    filler = "".join(f"filler_{n} = 1\n" for n in range(20))
    before = {path: f"{imports}\nunrelated = 1\n{filler}" for path, imports in IMPORTS.items()}
    (request,) = requests_for(world, before, {path: f"{text}added = 1\n" for path, text in before.items()})
    for path, imports in IMPORTS.items():
        shown = [code for file, _, _, code in rows(request.input) if file == path]
        assert shown[:-4] == imports.split("\n")


def test_every_chunk_of_a_long_new_file_has_its_imports(world):
    requests = requests_for(world, {}, {"a.py": f"import shop\n{module('a', 3000)}"})
    assert [request.input.count("import shop") for request in requests] == [1, 1]


def test_context_of_a_long_function_is_its_signature_and_the_nearby_lines(world):
    source = "def long(argument):\n" + "".join(f"    step_{n}()\n" for n in range(2, 400))
    (request,) = requests_for(world, {"a.py": source}, {"a.py": source.replace("step_200(", "leap(")})
    assert {number for _, _, number, _ in rows(request.input)} == {*range(1, 6), *range(169, 231)}


@pytest.mark.parametrize("line", ["synchronized (this) {", "try (var x = y) {", "when (x) {", "elseif ($x) {"])
def test_a_block_that_opens_like_a_function_defines_nothing(line):
    assert defined_name(f"    {line}") is None


def test_a_widespread_name_counts_only_where_the_line_points_at_the_changed_file(world):
    calls = ["URI.create(text)", "cache.create(key)", "self.create()", "pending_orders.create(cart)"]
    users = {f"app/u{n}.py": f"from shop import order\n\nresult = {calls[n % 4]}\n" for n in range(12)}
    before = users | {"shop/order.py": "def create(cart):\n    return 1\n"}
    (request,) = requests_for(world, before, {"shop/order.py": "def create(cart, coupon):\n    return 1\n"})
    uses = request.input.partition("<some-uses")[2]
    assert [call for call in calls if call in uses] == ["pending_orders.create(cart)"]
