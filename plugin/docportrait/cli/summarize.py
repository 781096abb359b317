"""`docportrait summarize`: the key sentences of a text file."""

from typing import Annotated, BinaryIO

import typer

from docportrait.errors import InputError

MOST_BYTES = 20_000_000


def summarize(
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="Plain text in UTF-8, or - for standard input.")],
    sentences: Annotated[int | None, typer.Option("--sentences", "-n", min=1, help="Print this many.")] = None,
    share: Annotated[
        float | None, typer.Option(help="Print those that hold this share of the relevance.  [default: 0.3]")
    ] = None,
    ranker: Annotated[
        str | None, typer.Option(help="svd-square (default), svd-turn, svd-share, nmf-generic or nmf-normalised.")
    ] = None,
    weighting: Annotated[str | None, typer.Option(help="Such as BI.EN.NN.  [default: LOG.NW.COS]")] = None,
    language: Annotated[
        list[str] | None, typer.Option(help="A Snowball language, in place of English and Russian. Repeatable.")
    ] = None,
) -> None:
    """Print the key sentences of a text, one a line, in their order."""
    if share is not None and not 0 < share <= 1:
        raise InputError(f"--share is {share:g}. Give a number above 0 and up to 1, such as 0.3.")
    text = _read(file)

    from docportrait.text.analysis import LANGUAGES, load_analyser
    from docportrait.topics.summary import RANKER, SHARE, WEIGHTING, key_sentences
    from docportrait.triage.printing import plain

    analyser = load_analyser(tuple(language or LANGUAGES))
    share = share or (1 if sentences else SHARE)
    for sentence in key_sentences(text, analyser, sentences, share, ranker or RANKER, weighting or WEIGHTING):
        typer.echo(plain(sentence).encode())  # UTF-8 like the file, whatever the locale


def _read(file: BinaryIO) -> str:
    data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise InputError(f"{file.name} is larger than {MOST_BYTES // 10**6} MB. Split it, and summarize the parts.")
    not_text = InputError(f"{file.name} is not plain text in UTF-8. Save or convert it as that (iconv, pdftotext).")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise not_text from None
    if "\0" in text:
        raise not_text
    if not text.strip():
        raise InputError(f"{file.name} is empty. Give a file with some sentences in it.")
    return text
