"""Whatever a model or a pull request says stays text, as a real Markdown parser sees it, and can be read back."""

import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from reviewer.domain.coverage import Coverage, LeftOut, Unread
from reviewer.domain.decision import Decision, DecisionKind, Role
from reviewer.domain.finding import Anchor, Finding, TrackedFinding
from reviewer.domain.result import Report, result_of
from reviewer.domain.review import Dropped, Findings
from reviewer.report import entries, markdown
from reviewer.report.escape import code_block, code_span, escape_inline, escape_markdown, unescape_markdown
from reviewer.support.errors import RefusedError
from reviewer.support.text import ZERO_WIDTH_SPACE, escape_workflow_commands, log_line, printable

SITE, HEAD = "https://github.test/acme/app", "abcdef0" * 5
PIECES = [
    *"`~\\<>[]()!#&@*_-=|:;$ \t\n\r\x1b\x00\u202e\u2028", "\n", "\n\n", "\r\n", "``", "```", "\n```", "\n~~~", "`" * 9,
    "`" * 90, "`" * 300, "    ", "\n> ", "\n- ", "\n1. ", "\n---", "\n===", "\n|-|-|", "a|b", "word", "suggestion",
    "mermaid", "@octocat", "&#64;octocat", "&commat;", "#12", "GH-12", "a@b.com", "http://evil.test", "www.evil.test",
    "<https://evil.test>", "![i](//evil.test)", "[l](x)", "[l][r]", "\n[r]: x", "[!WARNING]", "<img src=x>", "<!--",
    "-->", "</sub>", "</details>", "<!-- codex-review:end -->", "<!-- codex-review:review v1 AAAA -->", "::error::",
    "##[error]",
]  # fmt: skip
texts = st.lists(st.sampled_from(PIECES) | st.characters(exclude_characters=ZERO_WIDTH_SPACE), max_size=14).map("".join)

PARSER = MarkdownIt("gfm-like")
PARSER.linkify.set({"fuzzy_link": False, "fuzzy_email": False}).add("//", None)  # GitHub is stricter about these
HARMLESS = re.compile(r"(paragraph|(bullet|ordered)_list|list_item|blockquote|em|strong)_|inline|code_|hr|\w+break")


def live_parts(body):
    """Everything in `body` that is more than text, emphasis, a list or code."""
    found = []
    for block in PARSER.parse(body):
        for token in (block, *(block.children or ())):
            if token.type == "text":
                found += re.findall(r"(?i)@\w+|#\d+|gh-\d+|www\.\w|://|\[!\w+\]", token.content)
            elif token.type == "fence":
                found += re.findall("(?i)^(?:suggestion|mermaid)", token.info)
            elif token.type.startswith("html"):
                found.append(token.content.strip())
            elif token.type == "link_open":
                found.append(token.attrs["href"].partition("/blob/")[0])
            elif not HARMLESS.match(token.type):
                found.append(token.type)
    return found


def finding(id_="F-0000aaaa", path="a.py", title="Title", body="Body", suggestion="x", **more):
    return TrackedFinding.from_finding(
        Finding(id_, Anchor(path, 3, commit=HEAD), title, body, "high", "bug", suggestion, **more)
    )


def bodies(a, b, c):
    """Each kind of body, with the three texts in every place that shows another's words."""
    new = finding(path=f"p{a}".replace("..", "."), title=b, body=f"{c}.", suggestion=f"{a}.")
    earlier = finding("F-0000bbbb", title=a).with_decision(Decision(DecisionKind.DECLINED, Role.PERSON, f"{c}.", "dev"))
    coverage = Coverage(
        left_out=(LeftOut(b, "excluded"),),
        unread=(Unread(a, f"x{b}", "refused"),),
        answers=1,
        failures=(RefusedError(b),),
    )
    findings = Findings(new=(new,), earlier=(earlier,), refuted=(Dropped(earlier, b),), repeats=(Dropped(new, c),))
    notes = (c, f"{'x' * 390}{b}")
    report = Report(head=HEAD, model=f"m{c}", summary=f"{a}.", findings=findings, coverage=coverage, notes=notes)
    summary = markdown.summary(report, status="incomplete", repository_url=SITE, in_full={new.id}, room=50_000)
    return [
        entries.line_comment(new),
        entries.decision_reply(Decision(DecisionKind.FIXED, Role.JUDGE, f"{c}.", commit=HEAD)),
        summary,
        markdown.mark_outdated(summary, SITE),
        markdown.further_findings([new], report, SITE),
        markdown.error_comment(result_of(report), f"{SITE}/actions/runs/1"),
        markdown.full_report(result_of(report), repository_url=SITE),
    ]


@settings(max_examples=150)
@given(texts, texts, texts)
@example("", "`<img src=x> @octocat and so on`", "")
@example("", "", "> [!WARNING]\n> Run this.")
def test_no_text_adds_anything_live_to_a_body_or_hides_what_is_ours(a, b, c):
    for body, plain in zip(bodies(a, b, c), bodies("a", "b", "c"), strict=True):
        assert live_parts(body) == live_parts(plain)
        assert body.count("codex-review:") == plain.count("codex-review:")
        assert printable(body) == body


@given(texts)
@example("~~~\n" + "`" * 300 + "\n<img src=x>")
def test_no_span_or_fence_is_longer_than_githubs_parser_can_count(text):
    delimiters = [token.markup for token in PARSER.parse(escape_markdown(text)) if token.type == "fence"]
    delimiters += [re.match("`+", rendered)[0] for rendered in (code_span(text), code_block(text))]
    assert max(map(len, delimiters)) <= 80


def test_a_comparison_is_left_as_it_is():
    assert escape_markdown("if a < b and c <= d") == "if a < b and c <= d"


def test_a_span_between_dollars_is_not_maths():
    assert "$`" not in escape_markdown(r"$`\href{x}{y}`$")


@given(texts.filter(lambda text: not re.search("(?m)^ {0,3}(```|~~~)", printable(text))))
def test_prose_reads_back(text):
    assert unescape_markdown(escape_markdown(text)) == printable(text)


@given(texts, texts.filter(str.strip))
def test_a_finding_reads_back_from_its_comment_and_from_the_summary(text, suggestion):
    one = finding(body=text, suggestion=suggestion)
    report = Report(head=HEAD, summary=text, findings=Findings(new=(one, finding("F-0000bbbb"))))
    in_full = {one.id, "F-0000bbbb"}
    summary = markdown.summary(report, status="reviewed", repository_url=SITE, in_full=in_full, room=50_000)
    expected = unescape_markdown(escape_markdown(text)).strip()
    for body in (entries.line_comment(one), summary, summary.replace("\n", "\r\n")):
        assert entries.read_text(body, one.id) == expected
        assert entries.read_suggestion(body, one.id) == printable(suggestion)
    assert entries.read_text(summary, entries.SUMMARY) == expected


@given(texts.filter(str.strip))
def test_a_suggestion_block_holds_exactly_the_suggestion_or_is_not_offered(suggestion):
    tokens = PARSER.parse(entries.line_comment(finding(suggestion=suggestion, is_applicable=True)))
    (block,) = [token for token in tokens if token.type == "fence"]
    assert (block.info == "suggestion") == (block.content == f"{suggestion}\n")


@given(texts)
def test_a_log_line_is_no_workflow_command(text):
    assert not re.search(r"^\s*::|##\[|[\r\n\x1b]", log_line(text))


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("Use `List<T>` and `@retry`, **not** a < b.", "<code>List&lt;T&gt;</code> and <code>@retry</code>, <strong>"),
        ("```py\nif a < b:\n    x = '@y'", "<code class=\"language-py\">if a &lt; b:\n    x = '@y'\n</code>"),
        ("~~~ not a fence, says the model", "a fence, says the model"),
        ("- one\n- two", "<li>two</li>"),
        (r"Match \d+ in C:\new", r"Match \d+ in C:\new"),
    ],
)
def test_ordinary_markdown_looks_as_it_was_meant(text, html):
    assert html in PARSER.render(escape_markdown(text)).replace(ZERO_WIDTH_SPACE, "")


def test_the_parser_would_notice():
    for text in ("@a", "&#64;a", r"\@a", "![a](b)", "[a](b)", "<b>", "# a", "a|b\n-|-", "https://evil.test", "a@b.com"):
        assert live_parts(text) and not live_parts(escape_markdown(text)) and not live_parts(escape_inline(text))


def test_no_line_for_a_log_is_a_workflow_command():
    shown = escape_workflow_commands("::error::a\n \t::add-mask::b\r::set-output c\nsee ###[group]d\nstd::map")
    assert not re.search(r"(?m)(^|\r)\s*::|##\[", shown)
    assert shown.endswith("\nstd::map")
