import os
import re
from pathlib import Path

import pytest

from runshelf.config.settings import Settings
from runshelf.rendering import theme as theme_module
from runshelf.rendering.assets import bundle_page_assets
from runshelf.rendering.finalize import ThemeError, compute_csp_hash
from runshelf.rendering.theme import Theme

from support import archive
from support.commands import ROOT
from support.documents import make_bundle, make_report, save_json

REMOTE_URL = "https://example.invalid"
THEME_MANUAL = ROOT / "docs/themes.md"
FILES_WITH_IMPORTS = {
    "styles/custom.css": "@import 'more.css';",
    "styles/more.css": ".mine { order: 7 }",
    "scripts/base.js": "import { word } from './word.js'\ndocument.title = word;",
    "scripts/word.js": "export const word = 'mine';",
}


def write_theme_files(files):
    for name, content in files.items():
        path = Path("themes/mine", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def create_theme(files, **settings):
    write_theme_files(files)
    return Theme(Settings(theme="themes/mine", **settings))


def render_base_page(files=None, **settings):
    theme = create_theme(files, **settings) if files else Theme(Settings())
    return theme.render_page("base", None).decode()


def make_footer_override(markup):
    return {"templates/base.html": '{% extends "default/base.html" %}\n{% block footer %}' + markup + "{% endblock %}"}


def extract_assets(page):
    return re.search(r'<style>(.*)</style>.*<script type="module">(.*)</script>', page, re.S).groups()


def get_cache_files(name):
    paths = list(Path(os.environ["RUNSHELF_CACHE_DIR"], name).iterdir())
    assert paths
    return paths


@pytest.fixture
def load_assets():
    """Load the built-in assets of a page as a new process would, without the in-memory cache."""
    return theme_module._load_built_in_assets.__wrapped__


def test_template_can_extend_the_built_in_one_that_it_replaces():
    page = render_base_page(make_footer_override("<p>Kept by {{ site.title }}</p>"))
    assert "<p>Kept by Agent runs</p>" in page
    assert "Made with Runshelf" in page


def test_imported_styles_and_scripts_are_inlined():
    style, script = extract_assets(render_base_page(FILES_WITH_IMPORTS))
    assert style.endswith(".mine{order:7}")
    assert "mine" in script
    assert "import" not in script


def test_policy_has_the_hashes_of_the_overridden_style_and_script():
    page = render_base_page(FILES_WITH_IMPORTS)
    style, script = extract_assets(page)
    assert f"script-src {compute_csp_hash(script)}; style-src {compute_csp_hash(style)};" in page


def test_script_of_a_site_keeps_its_function_names():
    files = {"scripts/base.js": "function showName() { document.title = showName.name; } showName();"}
    assert "function showName(" in render_base_page(files)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_file_with_windows_encoding_and_line_ends_gives_the_same_page(encoding):
    style = '@import "base.css";\n.mine::after {\n  content: "é";\n}\n'
    expected = render_base_page({"styles/custom.css": style})
    assert render_base_page({"styles/custom.css": style.replace("\n", "\r\n").encode(encoding)}) == expected


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"styles/custom.css": f"body {{ background: URL( '{REMOTE_URL}/a.png') }}"}, "loads a resource"),
        ({"styles/custom.css": "a { background: url(data:image/png,AA) top, url(a.png) }"}, "url(a.png) loads"),
        ({"styles/custom.css": 'a { background: image-set("a.png" 1x) }'}, "loads a resource"),
        ({"styles/custom.css": "@font-face { src: url(data:font/woff2;base64,AA) }"}, "only data: images"),
        ({"styles/custom.css": f'@import "{REMOTE_URL}/a.css";'}, "loads a resource"),
        ({"scripts/report.js": "window.fetch('/count')"}, "uses the network"),
        ({"scripts/report.js": "navigator.sendBeacon('/count')"}, "uses the network"),
        ({"scripts/report.js": f"import a from '{REMOTE_URL}/a.js'"}, "uses the network"),
        ({"scripts/report.js": "let a;\nlet = = 1;"}, "line 2: invalid JavaScript syntax"),
        (make_footer_override(f'<script src="{REMOTE_URL}/a.js"></script>'), "loads a resource"),
        (make_footer_override(f'<link rel="preconnect" href="{REMOTE_URL}">'), "loads a resource"),
        (
            make_footer_override('{% if place %}<IMG alt=">" SRC=//example.invalid/{{ site.title }}>{% endif %}'),
            "loads a resource",
        ),
        (make_footer_override(f'<meta http-equiv="refresh" content="0;{REMOTE_URL}">'), "redirects the reader"),
        (make_footer_override('<iframe src="about.html"></iframe>'), "embeds external content"),
        (make_footer_override('<form action="/vote"></form>'), "sends data"),
        (make_footer_override('<a href=" java&#9;script:go()">a</a>'), "not a web or mail link"),
        (make_footer_override('<p style="{{ site.title }}">a</p>'), "use a class"),
        (make_footer_override('<p onclick="go()">a</p>'), "inline handler"),
        (make_footer_override("<style>p { order: 1 }</style>"), "put it under styles/"),
        (make_footer_override("{% if %}"), "base.html, line 2: Expected an expression"),
        ({"custom.css": "p { order: 1 }"}, "did you mean styles/custom.css?"),
        ({"templates/sesion.html": ""}, "did you mean templates/session.html?"),
    ],
)
def test_invalid_file_is_rejected_when_the_theme_is_loaded(files, reason):
    [file_name] = files
    with pytest.raises(ThemeError, match=re.escape(reason)) as error:
        create_theme(files)
    assert str(error.value).startswith(f"themes/mine/{file_name}")


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (
            make_footer_override('{% set logo = "logo.png" %}<img src="{{ logo }}">'),
            '<img src="logo.png"> loads a resource',
        ),
        (
            make_footer_override("{{ site.titel }}"),
            "base.html, line 2: 'runshelf.config.settings.Settings object' has no attribute",
        ),
        (make_footer_override('{% include "missing.html" %}'), "line 2: there is no template missing.html"),
        (
            {"styles/custom.css": '\n@import "missing.css";'},
            "themes/mine/styles/custom.css, line 2: imports styles/missing.css, which is not a file of the theme",
        ),
        ({"styles/custom.css": 'p::after { content: "</style>" }'}, "end its element early"),
        ({"templates/base.html": "<p>alone</p>"}, "no <head>"),
    ],
)
def test_error_that_depends_on_the_page_is_raised_when_it_is_rendered(files, reason):
    theme = create_theme(files)
    with pytest.raises(ThemeError, match=re.escape(reason)):
        theme.render_page("base", None)


def test_error_in_a_macro_names_its_file_and_line():
    theme = create_theme({"templates/call.html": "{% macro call() %}\n<p>\n{{ missing }}{% endmacro %}"})
    with pytest.raises(ThemeError, match=r"call\.html, line 3: 'missing' is undefined"):
        theme.get_macros("call").call()


def test_links_embedded_images_and_comments_are_not_violations():
    image_url = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg'%3E%3Cg fill='url(%23a)'/%3E%3C/svg%3E"
    files = make_footer_override(
        f'<a href="{REMOTE_URL}">a</a><img alt="" src="{image_url}"><svg><use href="#a"/></svg>'
        f'<link rel="canonical" href="{REMOTE_URL}"><!-- <img src="a.png"> -->{{# <img src="a.png"> #}}'
    )
    files["styles/custom.css"] = f'/* url(a.png) */ a {{ mask: url("{image_url}"); fill: url(#a) }}'
    files["scripts/base.js"] = "// fetch(a)\nconst prefetch = () => 'import'; document.title = prefetch();"
    assert REMOTE_URL in render_base_page(files)


def test_broken_theme_stops_the_build_and_leaves_the_archive_unchanged(runshelf, tmp_path):
    save_json(Path("content/a.json"), make_report())
    runshelf("build")
    expected = archive.read_files(tmp_path / "public")
    Path("site.toml").write_text('theme = "mine"')
    write_theme_files({"templates/call.html": "{% macro call() %}{% endmacro %}"})
    assert "themes/mine" in runshelf("build", status=1).err
    assert archive.read_files(tmp_path / "public") == expected


def test_built_in_files_pass_the_checks_for_the_theme_of_a_site():
    files = {name: text for name, text in Theme(Settings()).files.items() if "/default/" not in name}
    # The styles differ, because only the built-in theme shortens the names of variables.
    assert render_base_page(files).partition("</style>")[2] == render_base_page().partition("</style>")[2] != ""


def test_cached_templates_are_not_compiled_again(monkeypatch):
    expected = render_base_page()
    monkeypatch.delattr("jinja2.Environment.compile")
    assert render_base_page() == expected


def test_edited_template_is_compiled_again():
    render_base_page(make_footer_override("first version"))
    assert "second version" in render_base_page(make_footer_override("second version"))


@pytest.mark.parametrize("remaining_bytes", [0, 20, 200])
def test_truncated_bytecode_cache_does_not_change_the_page(remaining_bytes):
    expected = render_base_page()
    for path in get_cache_files("templates"):
        path.write_bytes(path.read_bytes()[:remaining_bytes])
    assert render_base_page() == expected


def test_unwritable_cache_does_not_change_the_page_or_its_assets(monkeypatch, tmp_path, load_assets):
    expected = render_base_page(), load_assets("archive")
    (tmp_path / "file").touch()
    monkeypatch.setenv("RUNSHELF_CACHE_DIR", str(tmp_path / "file"))
    assert (render_base_page(), load_assets("archive")) == expected


def test_bytecode_cache_does_not_keep_the_time_zone_of_another_site():
    files = make_footer_override("{{ 1790000000000|moment }}")
    assert "2026-09-21 14:13" in render_base_page(files)
    assert "2026-09-21 23:13" in render_base_page(files, timezone="Asia/Tokyo")


def test_cached_assets_are_not_bundled_again(monkeypatch, load_assets):
    expected = load_assets("archive")
    monkeypatch.delattr(theme_module, "bundle_page_assets")
    assert load_assets("archive") == expected


def test_cached_assets_of_another_version_are_replaced(monkeypatch, load_assets):
    with monkeypatch.context() as patch:
        patch.setattr(theme_module, "compute_code_fingerprint", lambda: "another version")
        patch.setattr(theme_module, "_read_built_in_files", dict)
        assert load_assets("archive").style == ""
    assert load_assets("archive").style != ""
    assert len(get_cache_files("assets")) == 1


def test_every_documented_variable_is_defined_in_its_template(runshelf):
    manual = THEME_MANUAL.read_text().partition("\n## Filters")[0]
    page_names = ("archive", "project", "session", "report", "share", "note", "search")
    variables_by_page = {name: [] for name in page_names}
    for heading, table in re.findall(r"^### (.*)\n\n((?:\|.*\n)+)", manual, re.M):
        first_column = " ".join(row.split("|")[1] for row in table.splitlines())
        for name in re.findall(r"`(\w+)\.html`", heading) or page_names:
            variables_by_page[name] += re.findall(r"`([\w.]+)`", first_column)
    for name, variables in variables_by_page.items():
        checks = "".join(f"{{{{ {variable} is defined }}}}" for variable in variables)
        block = f"{{% block credit %}}<p>{checks}</p>{{% endblock %}}"
        write_theme_files({f"templates/{name}.html": f'{{% extends "default/{name}.html" %}}{block}'})
    archive.store_documents(make_report(), make_bundle())
    archive.write_note("about.md", "Words")
    Path("site.toml").write_text('theme = "mine"')
    runshelf("build")
    for path, content in archive.read_files().items():
        if path.endswith(".html"):
            assert re.search(rb"<p>(True){9,}</p>", content), path


def test_every_documented_filter_example_gives_its_result():
    examples = re.findall(r"^\| `(.*)\\\|(.*)` \| (.*) \|$", THEME_MANUAL.read_text(), re.M)
    assert len(examples) > 5
    template = "".join(f"<p>{{{{ {value}|{filter_call} }}}}</p>" for value, filter_call, _ in examples)
    expected = "".join(f"<p>{result}</p>" for _, _, result in examples)
    assert expected in render_base_page(make_footer_override(template))


@pytest.mark.parametrize(
    ("script", "keep_names", "expected"),
    [
        ("", False, "p{--b:1;--a:2;order:var(--a,var(--b));z-index:var(--a)}"),
        ("", True, None),
        ("document.body.style.setProperty(location.hash, 3)", False, None),
    ],
)
def test_style_variables_are_shortened_unless_their_names_may_be_needed(script, keep_names, expected):
    style = "p{--rare:1;--common:2;order:var(--common,var(--rare));z-index:var(--common)}"
    files = {"styles/page.css": style, "scripts/page.js": script}
    assert bundle_page_assets("page", files, str, keep_names=keep_names).style == (expected or style)
