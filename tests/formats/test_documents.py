"""PDFs and web pages, and the examples that use them."""

import io
import json
import shutil

import pypdf
import pytest
from harness import REPOSITORY
from mock_server import chat
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from reach_flow.core.errors import StepError

ARTICLE = "本季度营收增长，现金流保持稳定。" * 20


def pdf(*pages, **passwords):
    def named(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer, content = pypdf.PdfWriter(), io.BytesIO()
    font = named(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page, drawing = writer.add_blank_page(600, 800), StreamObject()
        drawing.set_data(f"BT /F 12 Tf 50 700 Td ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = named(Font=named(F=font))
        page.replace_contents(drawing)
    if passwords:
        writer.encrypt(**passwords)
    writer.write(content)
    return content.getvalue()


def web_page(text, head=""):
    menu = '<nav><a href="/">Home</a></nav><script>track()</script>'
    body = f"{menu}<article><p>{text}</p></article><footer>Legal</footer>"
    return f"<html><head>{head}</head><body>{body}</body></html>"


@pytest.fixture
def checkout(project):
    for name in ("workflows", "prompts"):
        shutil.copytree(REPOSITORY / name, project.root / name)
    return project


def test_a_pdf_has_pages(project):
    project.write("a.pdf", pdf("One", "", "Three", user_password="", owner_password="x"))
    project.flow("""
        steps:
          - {id: a, read: a.pdf}
          - {id: b, set: ["{{ steps.a.output }}", "{{ steps.a.pages }}"]}
    """)
    assert project.run()["output"] == ["One\n\nThree", ["One", "", "Three"]]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.pdf", pdf(""), "has no text"),
        ("a.pdf", pdf("One", user_password="x"), "is encrypted"),
        ("a.pdf", pdf("One")[:200], "is damaged"),
        ("a.pdf", b"", "is empty"),
        ("a.pdf", web_page("Sign in"), "holds HTML"),
        ("a.txt", pdf("One"), "holds a PDF"),
        ("a.html", "<html><script>draw()</script></html>", "has no text"),
    ],
    ids=["scan", "encrypted", "cut", "empty", "html", "named-txt", "scripts"],
)
def test_a_document_that_cannot_be_read(folder, name, content, said):
    with pytest.raises(StepError, match=f"{name} .*{said}"):
        folder.read(name, content)


@pytest.mark.parametrize(
    ("text", "label", "codec"),
    [(ARTICLE + "镕", "gb2312", "gbk"), ("Привет, мир. " * 30, "koi8-r", "koi8-r")],
)
def test_a_page_gives_its_main_text_in_its_declared_encoding(folder, text, label, codec):
    assert folder.read("a.html", web_page(text, f'<meta charset="{label}">').encode(codec)) == text.strip()


def test_a_short_page_loses_its_menu_too(folder):
    assert folder.read("a.html", web_page("Closed today.")) == "Closed today."


def test_the_digest_summarises_the_main_text_of_each_page(checkout, server):
    page = 200, {"Content-Type": "text/html"}, web_page(ARTICLE, "<meta charset=gbk>").encode("gbk")
    server.reply = lambda request: page if request.method == "GET" else chat("Growth.")
    checkout.cli("run", "workflows/digest.yaml", "-i", f"urls={json.dumps([server.url + '/a'])}")
    assert server.requests[-1].prompt.endswith(f"\n\n{ARTICLE}")
    assert list(filter(None, checkout.lines("out/digest.md"))) == [
        "# Digest",
        f"## <{server.url}/a>",
        "Growth.",
    ]


def test_the_financial_report_takes_a_pdf(checkout, server):
    figures = {"revenue": 120, "net_income": 2, "operating_cash_flow": 3, "gross_margin": 4}
    server.script(chat(json.dumps(figures)), chat("Fine."))
    checkout.write("report.pdf", pdf("Annual report", "Revenue was 120"))
    result = checkout.json("run", "workflows/financial-report.yaml", "-i", "report=report.pdf")
    assert result["output"] == {"metrics": figures, "summary": "Fine."}
    assert "Revenue was 120" in server.requests[0].prompt


def test_the_messy_orders_come_out_clean(checkout):
    assert checkout.json("run", "workflows/clean-csv.yaml")["output"]["dropped"] == 2
    assert checkout.lines("out/orders.csv")[1:] == [
        "00017,sales@example.com,2027-01-25,1234.5,true",
        "00018,support@example.com,2027-02-03,89.9,false",
        "00020,finance@example.com,2027-03-01,2400,true",
    ]
