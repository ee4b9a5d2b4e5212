"""scripts/zstd.js, run in the browser on frames that Python's encoder writes."""

import random
from pathlib import Path

import pytest

from runshelf.rendering.packing import build_zstd_element
from runshelf.rendering.theme import THEMES_DIRECTORY

from support.browser import serve_directory

DECOMPRESS_ALL = """async () => {
  const { decompressElement } = await import("./zstd.js");
  return [...document.querySelectorAll("script")].map(decompressElement);
}"""


def generate_texts():
    """Return texts that need each type of block, literal section and sequence table."""
    rng = random.Random(1)
    source = "".join(path.read_text() for path in sorted(THEMES_DIRECTORY.glob("default/*/*.js")))
    printable = [chr(code) for code in range(32, 127)]
    noise = "".join(rng.choices(printable, k=150_000))
    texts = ["", "a", "a" * 400_000, "é✓😀" * 50, noise, noise + source + noise]
    texts += [source[:length] for length in (20, 255, 256, 700, 5000, 65_791, 65_792)]
    texts.append("".join(rng.choices("\1\2\3", weights=(9, 3, 1), k=300)))
    texts.append(noise + "".join(f"~{noise[start : start + 40]}" for start in rng.sample(range(100_000), 9000)))
    for word_length, word_count in ((3, 900), (8, 30), (300, 9)):
        words = ["".join(rng.choices(printable, k=word_length)) for _ in range(word_count)]
        texts.append("".join(rng.choices(words, k=300_000 // word_length)))
    return texts


@pytest.mark.parametrize("level", [1, 7, 19])
def test_decoder_restores_the_compressed_text(page, level):
    texts = generate_texts()
    elements = [build_zstd_element("", text.encode(), level) for text in texts]
    Path("index.html").write_bytes(b'<link rel="icon" href="data:,">' + b"".join(elements))
    for name in ("zstd.js", "packed.js"):
        (THEMES_DIRECTORY / "default/scripts" / name).copy(name)
    with serve_directory(Path.cwd()) as base_url:
        page.goto(base_url)
        decoded_texts = page.evaluate(DECOMPRESS_ALL)
    assert [index for index, text in enumerate(texts) if decoded_texts[index] != text] == []
    assert page.problems == [f"requested {base_url}/{name}" for name in ("zstd.js", "packed.js")]
    page.problems.clear()
