import unicodedata

import numpy as np
import pytest

from latens.core.errors import FileError
from latens.formats import jsgf
from latens.formats.jsgf import read_grammar
from latens.language.grammar import MAX_DEPTH


@pytest.fixture
def write(tmp_path):
    def write(text, name="main.gram", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


def sentences(network, longest=4):
    """The probability of each sentence of at most `longest` words."""
    found, paths = {}, [((), 0, 0.0)]
    for words, point, weight in paths:
        if probability := np.exp(weight + network.log_final[point]):
            found[" ".join(words)] = max(probability, found.get(" ".join(words), 0))
        for arc in np.flatnonzero(network.sources == point) if len(words) < longest else ():
            longer = (*words, network.words[network.labels[arc]])
            paths.append((longer, network.targets[arc], weight + network.log_weights[arc]))
    return found


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a b | c", {"a b": 0.5, "c": 0.5}),
        ("a (b | c) [d]", {"a b": 0.5, "a c": 0.5, "a b d": 0.5, "a c d": 0.5}),
        ("a b c+", {"a b c": 1, "a b c c": 1}),
        ("(a b)*", {"": 1, "a b": 1, "a b a b": 1}),
        ("/1.5e1/ a | / 5f / b | /0/ c", {"a": 0.75, "b": 0.25}),
        ("/3/ a | /1/ a", {"a": 0.75}),
        ("a {x; \\} |\n <y>} {} b/* c; */ // d;\n", {"a b": 1}),
        ("a <NULL> | b <VOID> | <NULL>", {"a": 1 / 3, "": 1 / 3}),
        ("import public | grammar", {"import public": 0.5, "grammar": 0.5}),
        ("c | a b <main.top> {tag} <NULL>", {"c": 0.5, "a b c": 0.25}),
        ("a b [<top>]", {"a b": 1, "a b a b": 1}),
    ],
)
def test_expansions(write, body, expected):
    assert sentences(read_grammar(write(f"public <top> = {body};"))) == pytest.approx(expected)


@pytest.mark.parametrize(
    "header", ["", "#JSGF V1.0;", "#jsgf v1.0 UTF-8 en;\r\nGrammar a.b;", "// Hi\n#JSGF V1.0\n"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_words_keep_their_spelling(write, header, encoding):
    text = r"""public <où> = Café don't AC/DC 你好 नमस्ते "New York" "\"a\\;";"""
    path = write(header + unicodedata.normalize("NFD", text), encoding=encoding)
    words = {"Café", "don't", "AC/DC", "你好", "नमस्ते", "New York", '"a\\;'}
    assert set(read_grammar(path, "où").words) == words


def test_public_rules_are_joined_unless_one_is_chosen(write):
    path = write("public <a> = x; public <b> = <c>; <c> = y;")
    assert sentences(read_grammar(path)) == pytest.approx({"x": 0.5, "y": 0.5})
    assert sentences(read_grammar(path, "b")) == sentences(read_grammar(path, "<b>")) == {"y": 1}
    with pytest.raises(FileError, match=r"no public rule <c>\. Choose one of: a, b"):
        read_grammar(path, "c")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("public <a> = x\n<b> = y;", "line 2: unexpected '= y;'"),
        ("\npublic <a> = x", "line 2: unexpected end of file"),
        ("public <a> =\n(x | );", "line 2: unexpected"),
        ('public <a> =\n"x;', "line 2: unexpected"),
        ('public <a> =\n" ";', "line 2: unexpected"),
        ("public <a> = x;\n/* y", "line 2: unexpected"),
        ("/*\n*/ public <a> = x {\n}\n<b>;", "line 4: <b> is not defined"),
        ("public <a> = x;\n<unused> = <A>;", "line 2: <A> is not defined"),
        ("public <a> = x;\n<a> = y;", "line 2: <a> is already defined"),
        ("public <a> = x;\n<NULL> = y;", "line 2: <NULL> is already defined"),
        ("public <a> = x |\n<a> y;", "line 2: <a> is used inside itself"),
        ("public <a> = x | y <b> z;\n<b> = <a>;", "line 2: <a> is used inside itself"),
        ("public <a> = x\n<a>*;", "line 2: <a> is used inside itself"),
        ("#JSGF V1.0 public <a> = x; public <b> = y;", "line 1: unexpected"),
        ("<a> = x;", "line 1: the grammar has no public rule"),
        ("", "line 1: the grammar has no public rule"),
        ("\npublic <a> = x <a>;", "line 2: the grammar allows no words"),
        ("\npublic <a> = <NULL> | x <VOID>;", "line 2: the grammar allows no words"),
        ("public <a> = x |\n/2/ y;", "line 2: only some alternatives have weights"),
        ("public <a> = /1/ x |\n/-2/ y;", "line 2: /-2/ is not a weight"),
        ("public <a> = /0,5/ x | /1/ y;", "line 1: /0,5/ is not a weight"),
        ("public <a> = /1e999/ x | /1/ y;", "line 1: the weights are too large"),
        ("\nimport <other.*>; public <a> = x;", "line 2: no grammar other is found"),
        ("\nimport <other>; public <a> = x;", "line 2: <other> names no grammar"),
    ],
)
def test_mistakes_are_given_with_their_line(write, text, message):
    with pytest.raises(FileError, match=f"main.gram: {message}"):
        read_grammar(write(text))


@pytest.mark.parametrize("name", ["shop/hats.gram", "shop.hats.gram", "hats.jsgf"])
def test_imports(write, name):
    write("grammar shop.hats; public <size> = <own>; public <cut> = wide; <own> = big;", name)
    write("import <main.top>; public <size> = small; public <fit> = tight;", "coats.gram")
    imports = "import <shop.hats.*>; import <coats.size>; <cut> = slim; <own> = mine;\n"

    def said(body):
        return list(sentences(read_grammar(write(f"{imports}public <top> = {body};"))))

    assert said("<hats.size> <shop.hats.cut> <coats.size>") == ["big wide small"]
    assert said("<cut> <coats.fit>") == ["slim tight"]
    for body, message in [
        ("<size>", "<size> is in shop.hats and coats"),
        ("<fit>", "<fit> is not defined"),
        ("<shop.hats.own>", "has no public rule <own>"),
    ]:
        with pytest.raises(FileError, match=f"line 2: .*{message}"):
            said(body)


def test_a_mistake_in_an_imported_file_names_that_file(write):
    write("\n\npublic <b> = <b> x | y;", "other.gram")
    with pytest.raises(FileError, match=r"other\.gram: line 3"):
        read_grammar(write("import <other.b>; public <a> = <b>;"))


def test_imports_stay_in_the_folder(write, tmp_path):
    outside = write("public <b> = x;", "outside.gram")
    for name in ("../outside", tmp_path / "outside", "outside", "x" * 5000):
        with pytest.raises(FileError, match="no grammar"):
            read_grammar(write(f"import <{name}.b>; public <a> = <b>;", "inner/main.gram"))
    (tmp_path / "inner/link.gram").symlink_to(outside)
    with pytest.raises(FileError, match="no grammar"):
        read_grammar(write("public <a> = <link.b>;", "inner/main.gram"))


def test_limits(write, monkeypatch):
    def nested(depth):
        return write(f"public <a> = {'[' * depth}x{']' * depth};")

    assert sentences(read_grammar(nested(2000))) == {"": 1, "x": 1}
    with pytest.raises(FileError, match="the grammar nests over 10,000"):
        read_grammar(nested(MAX_DEPTH + 1))
    with pytest.raises(FileError, match="the grammar nests over 10,000"):
        read_grammar(write(f"public <a> = {'(' * 3_000_000}"))
    in_text = "(" * (MAX_DEPTH + 1)
    assert read_grammar(write(f'/*{in_text}*/ public <a> = "{in_text}" {{{in_text}}};')).words
    doubling = "".join(f"<r{n}> = <r{n + 1}> <r{n + 1}>;" for n in range(60))
    with pytest.raises(FileError, match="line 1: the grammar expands to over 1,000,000"):
        read_grammar(write(f"public {doubling} <r60> = x;"))
    with pytest.raises(FileError, match="limit of 4,000,000 characters"):
        read_grammar(write(" " * (jsgf.MAX_CHARACTERS + 1)))


def test_the_cards_grammar(shared):
    found = sentences(read_grammar(shared / "data/formats/cards/cards.gram"), 3)
    assert len(found) == 14 * 4 * 2 + 14 * 14 + 14 * 14 * 4
    assert found["ten of clubs"] == pytest.approx(1 / (5 * 14 * 4))
    assert found["five five"] == pytest.approx(1 / (5 * 14 * 14))


def test_the_sphinx_grammars(shared):
    def said(name, rule=None, longest=4):
        path = shared / f"data/formats/jsgf/{name}.gram"
        return set(sentences(read_grammar(path, rule), longest))

    assert len(said("goforward")) == 2 * 10 * 3
    assert {"deposit one point five", "go to bank account", "exit"} < said("dialog")
    assert "deposit point five" not in said("dialog")
    assert {"", "kindly thank you"} < said("polite", longest=3)
    assert said("test", "nestedRightRecursion") == {"something", "another"}
    assert len(said("test", "rightRecursion", 5)) == 2 + 4 + 8
    assert said("test", "nulltest", 6) == {"one one two two three three"}
    assert {"please go go thanks", "stop stop", ""} < said("test", "command")
    assert "go stop" not in said("test")
