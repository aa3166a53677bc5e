"""The language server."""

import re
from importlib.metadata import version
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from popdsl.authoring.formatter import formatted
from popdsl.authoring.lint import Finding
from popdsl.authoring.navigation import Analysis
from popdsl.errors import PopdslError
from popdsl.language.diagnostics import Diagnostic, Source, Span

_KINDS = {
    "keyword": types.CompletionItemKind.Keyword,
    "component": types.CompletionItemKind.Module,
    "distribution": types.CompletionItemKind.Class,
    "parameter": types.CompletionItemKind.Variable,
    "variable": types.CompletionItemKind.Field,
    "built-in constant": types.CompletionItemKind.Constant,
    "file": types.CompletionItemKind.File,
}


class Server(LanguageServer):
    def __init__(self) -> None:
        # Whole texts, because pygls also starts a line at a form feed or U+2028, where editors do not.
        super().__init__("popdsl", version("popdsl"), types.TextDocumentSyncKind.Full)
        self.current: dict[str, Analysis] = {}
        self.last_readable: dict[str, Analysis] = {}  # for completion while a brace is open

    def analyse(self, uri: str) -> None:
        document = self.workspace.get_text_document(uri)
        # The byte-order mark becomes a space, so that no column moves.
        text = re.sub("^\ufeff", " ", re.sub(r"\r\n?", "\n", document.source))
        path = Path(document.path).absolute()
        analysis = self.current[uri] = Analysis(Source(str(path), text), path.parent)
        if analysis.outline or uri not in self.last_readable:
            self.last_readable[uri] = analysis
        diagnostics = [self._diagnostic(entry, uri) for entry in analysis.diagnostics]
        self.text_document_publish_diagnostics(
            types.PublishDiagnosticsParams(uri, diagnostics, document.version)
        )

    def offset(self, uri: str, position: types.Position) -> int:
        *above, line = self.current[uri].source.text.split("\n")[: position.line + 1]
        within = types.Position(
            0, min(position.character, self.workspace.position_codec.client_num_units(line))
        )
        column = self.workspace.position_codec.position_from_client_units([line], within).character
        return sum(len(text) + 1 for text in above) + column

    def range(self, span: Span) -> types.Range:
        def position(offset: int) -> types.Position:
            before = span.source.text[:offset]
            units = self.workspace.position_codec.client_num_units(before.rpartition("\n")[2])
            return types.Position(before.count("\n"), units)

        return types.Range(position(span.start), position(span.end))

    def location(self, span: Span, uri: str) -> types.Location:
        analysis = self.current[uri]
        if span.source is not analysis.source:
            uri = analysis.path_of(span.source.name, analysis.folder).resolve().as_uri()
        return types.Location(uri, self.range(span))

    def _diagnostic(self, entry: Diagnostic, uri: str) -> types.Diagnostic:
        """A fault in an imported file is shown at the `use` that leads to it, or else on the first line."""
        source = self.current[uri].source
        places = [("here", entry.span), *filter(None, [entry.note])]
        shown = next((span for _, span in places if span.source is source), Span(source, 0, 0))
        return types.Diagnostic(
            self.range(shown),
            f"{entry.span}: " * (shown is not entry.span)
            + entry.message
            + f"\n{entry.help}" * bool(entry.help),
            types.DiagnosticSeverity.Warning
            if isinstance(entry, Finding)
            else types.DiagnosticSeverity.Error,
            source="popdsl",
            related_information=[
                types.DiagnosticRelatedInformation(self.location(span, uri), words)
                for words, span in places
                if span != shown
            ],
        )


server = Server()


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def changed(params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams) -> None:
    server.analyse(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def saved(params: types.DidSaveTextDocumentParams) -> None:
    for uri in server.current:  # any of them may import it
        server.analyse(uri)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def closed(params: types.DidCloseTextDocumentParams) -> None:
    uri = params.text_document.uri
    del server.current[uri], server.last_readable[uri]
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))


@server.feature(types.TEXT_DOCUMENT_HOVER)
def hover(params: types.HoverParams) -> types.Hover | None:
    uri = params.text_document.uri
    name = server.current[uri].name_at(server.offset(uri, params.position))
    if not name or not (text := server.current[uri].hover(name)):
        return None
    return types.Hover(
        types.MarkupContent(types.MarkupKind.Markdown, f"```pop\n{text}\n```"), server.range(name.span)
    )


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def definition(params: types.DefinitionParams) -> types.Location | None:
    uri = params.text_document.uri
    place = server.current[uri].place_of(server.offset(uri, params.position))
    if isinstance(place, Path):
        start = types.Position(0, 0)
        return (
            types.Location(place.resolve().as_uri(), types.Range(start, start)) if place.is_file() else None
        )
    return server.location(place, uri) if place else None


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=[".", '"', "/"]))
def completion(params: types.CompletionParams) -> list[types.CompletionItem]:
    uri = params.text_document.uri
    source, offset = server.current[uri].source, server.offset(uri, params.position)
    before = source.text[:offset]
    suggestions = server.last_readable[uri].suggestions(before)
    is_path = any(entry.kind == "file" for entry in suggestions)
    typed = re.split('"' if is_path else r"[^\w.]", before.rpartition("\n")[2])[-1]
    replaced = server.range(Span(source, offset - len(typed), offset))
    return [
        types.CompletionItem(
            entry.text,
            kind=_KINDS.get(entry.kind, types.CompletionItemKind.Function),
            detail=entry.detail or None,
            text_edit=types.TextEdit(replaced, entry.text),
        )
        for entry in suggestions
    ]


@server.feature(types.TEXT_DOCUMENT_FORMATTING)
def formatting(params: types.DocumentFormattingParams) -> list[types.TextEdit]:
    source = server.current[params.text_document.uri].source
    try:
        text = formatted(source)
    except PopdslError:  # its errors are on show already
        return []
    return [types.TextEdit(server.range(Span(source, 0, len(source.text))), text)] * (text != source.text)
