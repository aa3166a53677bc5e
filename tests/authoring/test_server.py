"""The language server, through a real client on its standard input and output."""

import os
import sys

import pytest
import pytest_lsp
from lsprotocol import types

from popdsl.files import MODELS
from tests.support import MASSES

pytestmark = pytest.mark.asyncio(loop_scope="module")
SERVER = pytest_lsp.ClientServerConfig([sys.executable, "-m", "popdsl", "lsp"], server_env=dict(os.environ))


@pytest_lsp.fixture(config=SERVER, scope="module", loop_scope="module")
async def client(lsp_client: pytest_lsp.LanguageClient):
    capabilities = pytest_lsp.client_capabilities("visual-studio-code")
    await lsp_client.initialize_session(types.InitializeParams(capabilities=capabilities))
    yield
    await lsp_client.shutdown_session()


class Editor:
    def __init__(self, client, path):
        self.client, self.uri, self.text = client, path.as_uri(), None
        self.document = types.TextDocumentIdentifier(self.uri)

    async def type(self, text):
        """Sets the whole text, and gives its diagnostics."""
        if self.text is None:
            item = types.TextDocumentItem(self.uri, "pop", 0, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        else:
            change = types.TextDocumentContentChangeWholeDocument(text)
            version = types.VersionedTextDocumentIdentifier(1, self.uri)
            self.client.text_document_did_change(types.DidChangeTextDocumentParams(version, [change]))
        self.text = text
        return await self.diagnostics()

    async def diagnostics(self):
        await self.hover("")  # requests are answered in order, so by now they have come
        return list(self.client.diagnostics[self.uri])

    def after(self, piece):
        *above, line = self.text[: self.text.index(piece) + len(piece)].split("\n")
        return types.Position(len(above), len(line.encode("utf-16-le")) // 2)

    async def hover(self, piece):
        found = await self.client.text_document_hover_async(
            types.HoverParams(self.document, self.after(piece))
        )
        return found and found.contents.value.removeprefix("```pop\n").removesuffix("\n```")

    async def definition(self, piece):
        params = types.DefinitionParams(self.document, self.after(piece))
        return await self.client.text_document_definition_async(params)

    async def completions(self, piece):
        params = types.CompletionParams(self.document, self.after(piece))
        return {item.label: item for item in await self.client.text_document_completion_async(params)}


@pytest.fixture
def editor(client, tmp_path):
    return Editor(client, tmp_path / "my model.pop")


async def test_errors_come_and_go_at_their_utf16_places(editor):
    text = '# \u2028\x0c\r\ntitle "😀😀"; param alpha ~ Uniform(1, 2); chi1 ~ Beta(alpah, 1)\r\n' + MASSES
    (error,) = await editor.type(text)
    assert error.range == types.Range(editor.after("Beta("), editor.after("alpah"))
    assert (
        error.message
        == "unknown name `alpah`\ndid you mean `alpha`? If not, declare it with `param` or `let`"
    )
    assert await editor.type(text.replace("alpah", "alpha")) == []
    assert (await editor.definition("Beta(a")).range.start == editor.after("param ")
    (warning,) = await editor.type(text.replace("alpah", "2"))
    assert (warning.severity, warning.range.end) == (types.DiagnosticSeverity.Warning, editor.after("alpha"))
    assert "at most 200,000 bytes" in (await editor.type("#" * 300_000))[0].message


async def test_a_fault_in_an_import_shows_at_its_use_until_it_is_saved(editor, tmp_path):
    part = tmp_path / "part.pop"
    part.write_text("component C {\n  chi1 ~ Beta(oops, 1)\n}")
    (error,) = await editor.type(f'import "part.pop"\n{MASSES}use C')
    assert error.range.end == editor.after("use C")
    place = error.related_information[0].location
    assert (place.uri, place.range.start) == (part.as_uri(), types.Position(1, 14))
    part.write_text("component C {}")
    saved = types.DidSaveTextDocumentParams(types.TextDocumentIdentifier(part.as_uri()))
    editor.client.text_document_did_save(saved)
    assert await editor.diagnostics() == []


MODEL = f"""import "std/spin.pop"
{MASSES}fn twice(x) = 2 * x
# How wide.
param width ~ Uniform(0.1, 0.2)
channel A {{ rate R ~ LogUniform(1, 9); use TwoGenerations {{ m_t = 40 }} }}
channel B {{ rate R = twice(A.R); param own = 1; for i in 1, 2 {{ chi[i] ~ Normal(own, width) }} }}
component Spare {{ param s; chi1 ~ Beta(s, linear_in_mass(1, 1, m1)) }}
"""


async def test_hover(editor):
    assert await editor.type(MODEL) == []
    assert await editor.hover("own, wi") == "# How wide.\nparam width ~ Uniform(0.1, 0.2)"
    assert await editor.hover("(A.") == "rate A.R ~ LogUniform(1, 9)"
    assert await editor.hover("{ m_") == "param A.m_t = 40"
    assert await editor.hover("chi[i") == "i = 1\ni = 2"
    assert await editor.hover("Beta(s") == "param s"
    assert await editor.hover("Norm") == "Normal(mu, sigma)  # a distribution"
    assert "  param m_t ~ Uniform(10, 100)\n" in await editor.hover("use Two")
    assert await editor.hover("How") is None


async def test_go_to_definition(editor):
    await editor.type(MODEL)
    library = MODELS / "std/spin.pop"
    lines = library.read_text().split("\n")
    for piece, name in {"use Two": "TwoGenerations", "{ m_": "m_t", "s, linear": "linear_in_mass"}.items():
        place = await editor.definition(piece)
        assert place.uri == library.resolve().as_uri()
        assert lines[place.range.start.line][place.range.start.character : place.range.end.character] == name
    assert (await editor.definition('"std')).uri == library.resolve().as_uri()
    assert (await editor.definition("2 * x")).range.end == editor.after("twice(x")
    assert (await editor.definition("(A.")).range.end == editor.after("A { rate R")
    assert await editor.definition("Norm") is None


async def test_completion(editor):
    await editor.type(MODEL)
    assert {"own", "width", "A.m_t", "twice", "Normal", "taper", "times"} <= set(
        await editor.completions("Normal(o")
    )
    assert "own" not in await editor.completions("Uniform(0.1")
    assert (await editor.completions("(A."))["A.R"].text_edit.range.start == editor.after("= twice(")
    assert "std/mass.pop" in await editor.completions('"std/')
    assert await editor.completions("# How") == {}
    await editor.type(MODEL + "channel C { use Hierarchical { sig")
    assert set(await editor.completions("{ sig")) == {"chi_max", "sigma_f", "m_t", "delta_m_t", "chi_f"}
    assert {"Spare", "Isolated"} <= set(await editor.completions("C { use "))


async def test_formatting(editor):
    async def edits():
        params = types.DocumentFormattingParams(editor.document, types.FormattingOptions(4, True))
        return list(await editor.client.text_document_formatting_async(params))

    await editor.type("let a=1\r\nlet bb=2  # 😀")
    whole = types.Range(types.Position(0, 0), editor.after("😀"))
    assert await edits() == [types.TextEdit(whole, "let a  = 1\nlet bb = 2  # 😀\n")]
    await editor.type("let a=(")
    assert await edits() == []
