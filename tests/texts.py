"""Checks that every language has each text of the console and of web chat, and no other. It prints
what is missing in the form that a language's file takes."""

import json
import re
import sys
import tomllib
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path

ROOT = Path(__file__).parent.parent
WEB = ROOT / "expert-web"
STRING = r'("(?:[^"\\]|\\.)*")'
CALL = re.compile(rf"\b(?:t|translate|translatable)\(\s*{STRING}|\bplural\([^\"]*{STRING},\s*{STRING}")
# These read the same in every language.
UNTRANSLATED = {"Handraise", "?"}


class Page(HTMLParser):
    """Finds what `translate` in the console's language.js translates."""

    def __init__(self) -> None:
        super().__init__()
        self.texts: set[str] = set()
        self.tag = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tag = "noscript" if self.tag == "noscript" else tag
        self.texts.update(value for name, value in attrs if value and name in {"aria-label", "placeholder", "title", "alt"})

    def handle_endtag(self, tag: str) -> None:
        self.tag = ""

    def handle_data(self, data: str) -> None:
        if data.strip() and self.tag not in {"kbd", "code", "noscript"}:
            self.texts.add(data.strip())


def texts_in(files: list[Path]) -> set[str]:
    calls = (call for file in files for call in CALL.findall(file.read_text()))
    return {json.loads(text) for call in calls for text in call if text}


def english() -> dict[str, set[str]]:
    page = Page()
    page.feed((WEB / "page/index.html").read_text())
    of_chat = [*WEB.glob("chat/*.js"), *WEB.glob("src/chat/*.rs")]
    of_console = [file for file in [*WEB.glob("page/**/*.js"), *WEB.glob("src/**/*.rs")] if file not in of_chat]
    return {"console": (texts_in(of_console) | page.texts) - UNTRANSLATED, "chat": texts_in(of_chat)}


def placeholders(text: str) -> set[str]:
    return set(re.findall(r"\{\w+\}", text))


def faults() -> Iterator[str]:
    for file in sorted(set((ROOT / "languages/texts").glob("*.toml")) - {ROOT / "languages/texts/en.toml"}):
        language = tomllib.loads(file.read_text())
        for section, wanted in english().items():
            own, place = language.get(section, {}), f"{file.name} [{section}]"
            for text in sorted(wanted - own.keys()):
                yield f'{place} lacks: {json.dumps(text, ensure_ascii=False)} = ""'
            for key, translation in own.items():
                if key.split("|")[0] not in wanted:
                    yield f"{place} has a text that is not used: {key}"
                elif placeholders(key) != placeholders(translation) or not translation:
                    yield f"{place} has other placeholders in: {key}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
