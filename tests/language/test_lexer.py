import pytest
from pygments.token import Comment, Error, Keyword, Name, Number, String

from popdsl.files import MODELS
from popdsl.language.lexer import PopLexer


@pytest.mark.parametrize("path", sorted(MODELS.rglob("*.pop")), ids=lambda path: path.stem)
def test_shipped_models_are_read_whole(path):
    tokens = list(PopLexer().get_tokens(path.read_text()))
    assert "".join(text for _, text in tokens) == path.read_text()
    assert Error not in dict(tokens)


def test_each_kind_of_word():
    text = 'title "a # b"; use Spins; param rate_2 ~ Normal(m[i], exp(1e-3) * z.max) in [q, inf] # in'
    assert {
        (String.Double, '"a # b"'),
        (Name.Namespace, "Spins"),
        (Keyword, "param"),
        (Name, "rate_2"),
        (Name.Class, "Normal"),
        (Name.Variable, "m"),
        (Name.Builtin, "exp"),
        (Number, "1e-3"),
        (Name, "z.max"),
        (Name.Variable, "q"),
        (Name.Constant, "inf"),
        (Comment.Single, "# in"),
    } <= set(PopLexer().get_tokens(text))
