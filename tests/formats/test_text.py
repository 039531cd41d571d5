import subprocess
import sys

import pytest

from reach_flow.core.errors import StepError
from reach_flow.formats.text import decode_text

CHINESE = "名称: 北京分公司\n备注: 本季度营收增长\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *[(CHINESE, name) for name in ("utf-8", "utf-8-sig", "gbk", "utf-16", "utf-16-be", "utf-32")],
        ("名稱: 台北分公司\n備註: 本季度營收增長\n", "big5"),
        ("José Müller paid 5 €\n", "cp1252"),
        ("only ASCII, but wide\n", "utf-16-le"),
        pytest.param("id,name\n" * 50_000 + CHINESE, "gbk", id="gbk-after-much-ascii"),
        pytest.param("id,name\n" * 500 + "1,北京,张三\n", "gbk", id="one-gbk-row-after-much-ascii"),
        pytest.param("上不上海", "utf-16", id="utf-16-with-the-bytes-of-line-ends"),
        pytest.param("id,name\n" * 500 + "José", "utf-16-be", id="utf-16-after-much-ascii"),
    ],
)
def test_text_comes_back_whatever_it_was_saved_in(text, encoding):
    assert decode_text(text.encode(encoding))[0] == text


def test_a_named_encoding_is_used_as_it_is():
    assert decode_text("Привет".encode("cp1251"), "cp1251") == ("Привет", "cp1251")


@pytest.mark.parametrize(
    ("data", "encoding"),
    [(CHINESE.encode()[:-2], None), (b"\xef\xbb\xbfok\n\xe9t\xe9", None), (b"ok\n\xe9t\xe9", "utf-8")],
)
def test_bytes_that_do_not_decode_are_an_error_with_their_line(data, encoding):
    with pytest.raises(StepError, match=r"a\.txt, line 2: not valid utf-8"):
        decode_text(data, encoding, "a.txt")


@pytest.mark.parametrize("codec", ["hex", "idna", "punycode", "unicode_escape"])
def test_a_codec_that_is_not_for_text_is_an_unknown_encoding(codec):
    with pytest.raises(StepError, match="unknown encoding"):
        decode_text(b"00", codec)


def test_utf8_and_json_need_no_heavy_library():
    script = """if True:
        import sys
        import reach_flow.steps.read, reach_flow.steps.write, reach_flow.formats.schema
        from reach_flow.formats.parse import parse_output
        from reach_flow.formats.text import decode_text
        parse_output(decode_text('["é"]'.encode())[0], "json")
        print(*{"chardet", "yaml", "csv", "jsonschema"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"


@pytest.mark.parametrize("name", ["Müller", "北京分公司"])
def test_one_line_in_another_encoding_is_named(name):
    with pytest.raises(StepError, match="line 3: not valid utf-8"):
        decode_text(f"id,name\n1,{name}\n".encode() + "2,Größe\n".encode("cp1252"))


def test_reading_a_page_prints_no_warning():
    script = "from reach_flow.formats.html_text import main_text; main_text('<p>Hello</p>', 'a')"
    assert subprocess.check_output([sys.executable, "-c", script], stderr=subprocess.STDOUT) == b""
