"""A theme: the built-in templates, styles and scripts, with the files that a site overrides."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup
from msgspec import Struct, msgpack

from ..common.cache import DiskCache, get_cache_root
from ..common.errors import prefix_errors
from ..common.json_io import decode_text
from ..common.text import escape_control_characters
from ..config.fingerprint import compute_code_fingerprint
from ..config.settings import Settings
from .assets import bundle_page_assets
from .cached_macros import CachedMacros
from .finalize import PageAssets, ThemeError, finalize_page, minify_markup
from .packing import build_zstd_element
from .pruning import StylePruner

if TYPE_CHECKING:
    import jinja2

    from .overrides import ThemeOverrides

THEMES_DIRECTORY = Path(import_module("runshelf.themes").__path__[0])

_THEME_FILE_SUFFIXES = (".html", ".css", ".js", ".xml")
#: The page whose assets the built-in theme stores compressed. Its script is by far the longest.
_LOADED_PAGE_NAME = "report"


class PageLink(Struct, frozen=True):
    """A breadcrumb or a download link."""

    text: str
    href: str


class PageLocation(Struct, frozen=True):
    """The position of a page in an archive, which templates see as `place`. A standalone page has none."""

    #: The relative URL of the archive's root directory: empty, `../` or `../../`.
    root: str
    #: The breadcrumbs between the archive's index and this page.
    trail: tuple[PageLink, ...] = ()
    downloads: tuple[PageLink, ...] = ()
    #: The title that a note gives the session.
    title: str | None = None
    #: The relative URL of the project's list of reviews, which redirects to the one that its fragment names.
    reviews_url: str | None = None


class Theme:
    """Renders the pages of the site with `settings`. Raises `ThemeError` if the site's own theme is invalid."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        built_in_files = _read_built_in_files()
        # A site's template can extend the built-in one that it replaces under the name `default/<name>`.
        self.files = {name.replace("templates/", "templates/default/"): text for name, text in built_in_files.items()}
        self.files |= built_in_files
        self._assets_by_page: dict[str, PageAssets] = {}
        self._macros: dict[str, Any] = {}
        self._cached_macros: dict[str, CachedMacros] = {}
        self._get_pruner = cache(StylePruner)
        self._overrides: ThemeOverrides | None = None
        if settings.theme:
            self._apply_overrides(built_in_files)

    @cached_property
    def environment(self) -> jinja2.Environment:
        """The Jinja environment. It is created on first use, so a build that changes no page never imports Jinja."""
        from .environment import create_environment

        return create_environment(self.files, self.settings)

    def get_assets(self, page_name: str) -> PageAssets:
        """Return the complete minified style and script of the page `page_name`."""
        if not self._overrides:
            return _load_built_in_assets(page_name)
        if page_name not in self._assets_by_page:
            # A site's own script may depend on the names of its functions and classes.
            assets = bundle_page_assets(page_name, self.files, self._overrides.get_display_path, keep_names=True)
            self._overrides.check_assets(page_name, assets)
            self._assets_by_page[page_name] = assets
        return self._assets_by_page[page_name]

    def render_page(
        self,
        page_name: str,
        location: PageLocation | None,
        sanitize: Callable[[str], str] = escape_control_characters,
        *,
        packed: str | None = None,
        data_elements: Sequence[bytes] = (),
        blocking_script: bool = False,
        **context: Any,
    ) -> bytes:
        """Render `templates/<page_name>.html` with `context`, and finalize it with the assets of the same name.

        If `packed` is not None and the site has no theme of its own, only the style rules that the static markup or
        the markup `packed` uses are inlined, and a report page stores its complete assets compressed.
        The other options are passed to `finalize_page`.
        """
        markup = self.render_template(f"{page_name}.html", place=location, **context)
        if self._overrides:
            self._overrides.check_markup(f"{page_name}.html", markup)
        assets = self.get_assets(page_name)
        if page_name == _LOADED_PAGE_NAME and not self._overrides:
            assets = PageAssets(self._get_pruner(assets.style).prune(markup), self.get_assets("loader").script, assets)
        elif packed is not None and not self._overrides:
            # The page gets no complete style, so the rules of the classes that its script sets are kept.
            assets = PageAssets(self._get_pruner(assets.style).prune(markup + packed, assets.script), assets.script)
        return finalize_page(markup, assets, sanitize, data_elements, blocking_script=blocking_script)

    def pack_markup(self, markup: str) -> Markup:
        """Return an element that scripts/loader.js replaces with `markup`. A site's own theme gets `markup` itself."""
        if self._overrides:
            return Markup(markup)
        return Markup(build_zstd_element("data-markup", minify_markup(markup).encode()).decode())

    def render_fragment(self, page_name: str, markup: str) -> bytes:
        """Check and minify `markup`, a part of the page `page_name` that is too large to finalize with the rest."""
        if self._overrides:
            self._overrides.check_markup(f"{page_name}.html", markup)
        return minify_markup(markup).encode()

    def render_template(self, template_name: str, /, **context: Any) -> str:
        """Return `templates/<template_name>` rendered with `context` and not finalized."""
        with self._locate_errors():
            return self.environment.get_template(template_name).render(context)

    def get_macros(self, name: str) -> Any:
        """Return an object whose attributes are the macros of `templates/<name>.html`."""
        if name not in self._macros:
            with self._locate_errors():
                module = self.environment.get_template(f"{name}.html").module
            self._macros[name] = self._overrides.wrap_macros(module) if self._overrides else module
        return self._macros[name]

    def get_cached_macros(self, name: str) -> CachedMacros:
        """Return the macros of `templates/<name>.html`, for calling those that have options and slots."""
        if name not in self._cached_macros:
            self._cached_macros[name] = CachedMacros(self.get_macros(name))
        return self._cached_macros[name]

    def _apply_overrides(self, built_in_files: Mapping[str, str]) -> None:
        """Read, check and compile the files of the site's theme, so that errors are raised before any page is built."""
        from .overrides import ThemeOverrides

        self._overrides = ThemeOverrides(self.settings.theme, _read_theme_files(Path(self.settings.theme)))
        self._overrides.check_sources(built_in_files)
        self.files |= self._overrides.files
        with self._locate_errors():
            for name in self._overrides.files:
                if name.startswith("templates/"):
                    self.environment.get_template(name.removeprefix("templates/"))

    def _locate_errors(self) -> AbstractContextManager[None]:
        return self._overrides.locate_errors() if self._overrides else nullcontext()


@cache
def _load_built_in_assets(page_name: str) -> PageAssets:
    """Return the assets of `page_name` in the built-in theme. They are cached, as bundling would slow every rebuild."""
    disk_cache = DiskCache(get_cache_root() / "assets")
    fingerprint = compute_code_fingerprint()
    # The fingerprint is in the value, not in the key, so that a new version replaces the old file.
    if cached := disk_cache.get(page_name):
        cached_fingerprint, style, script = msgpack.decode(cached)
        if cached_fingerprint == fingerprint:
            return PageAssets(style, script)
    files = dict(_read_built_in_files())
    if page_name == _LOADED_PAGE_NAME:
        files["scripts/zstd.js"] = files["scripts/loader/zstd.js"]
    assets = bundle_page_assets(page_name, files, str, keep_names=False)
    with suppress(OSError):
        disk_cache.put(page_name, msgpack.encode((fingerprint, assets.style, assets.script)))
    return assets


@cache
def _read_built_in_files() -> Mapping[str, str]:
    return _read_theme_files(THEMES_DIRECTORY / "default")


def _read_theme_files(directory: Path) -> dict[str, str]:
    """Return the text of each theme file under `directory`, by relative path. Hidden files are skipped."""
    if not directory.is_dir():
        raise ThemeError(f"{directory}: the theme directory does not exist")
    files = {}
    for path in directory.rglob("*"):
        name = path.relative_to(directory).as_posix()
        is_hidden = "/." in f"/{name}"
        if path.suffix in _THEME_FILE_SUFFIXES and not is_hidden and path.is_file():
            with prefix_errors(path):
                text = decode_text(path.read_bytes(), "replace")
            # A browser converts CRLF and CR to LF before it hashes an inline asset.
            files[name] = text.replace("\r\n", "\n").replace("\r", "\n")
    return files
