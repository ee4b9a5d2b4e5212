"""The choice of a lexer for a file or a fenced block. Only lexers tested against catastrophic backtracking are used."""

from functools import cache
from importlib import import_module
from typing import Any

PYTHON = "python.PythonLexer"

#: Maps a language to the extensions, file names and fence labels that select it. A language is the name of a lexer
#: class: `module.Class` in `pygments.lexers`, or `Class` in lexers.py.
LANGUAGES = {
    "c_cpp.CLexer": "c",
    "c_cpp.CppLexer": "cpp cc cxx c++ h hpp hh hxx cu ino",
    "infra_configs.DockerLexer": "dockerfile docker containerfile",
    "config_formats.IniLexer": "ini cfg editorconfig gitconfig npmrc service",
    "infra_configs.NginxConfLexer": "nginx",
    "config_formats.PropertiesLexer": "properties",
    "config_formats.TOMLLexer": "toml cargo.lock uv.lock poetry.lock pipfile",
    "infra_configs.TerraformLexer": "tf tfvars hcl terraform",
    "css.CssLexer": "css",
    "css.LessCssLexer": "less",
    "css.ScssLexer": "scss",
    "JsonLexer": "json jsonl jsonc json5 ndjson ipynb webmanifest",
    "YamlLexer": "yaml yml",
    "diff.DiffLexer": "diff patch",
    "dotnet.CSharpLexer": "cs csharp c#",
    "dsls.ProtoBufLexer": "proto protobuf",
    "ElixirLexer": "ex exs elixir",
    "erlang.ErlangLexer": "erl hrl erlang",
    "go.GoLexer": "go golang",
    "graphql.GraphQLLexer": "graphql gql",
    "haskell.HaskellLexer": "hs haskell",
    "html.HtmlLexer": "html htm xhtml vue svelte astro",
    "html.XmlLexer": "xml svg xsd xsl plist csproj xaml",
    "javascript.DartLexer": "dart",
    "javascript.JavascriptLexer": "js mjs cjs javascript",
    "javascript.TypeScriptLexer": "ts mts cts typescript",
    "jsx.JsxLexer": "jsx",
    "jsx.TsxLexer": "tsx",
    "julia.JuliaLexer": "jl julia",
    "jvm.ClojureLexer": "clj cljs cljc edn clojure",
    "jvm.GroovyLexer": "groovy gradle jenkinsfile",
    "jvm.JavaLexer": "java",
    "jvm.KotlinLexer": "kt kts kotlin",
    "jvm.ScalaLexer": "scala sbt",
    "make.BaseMakefileLexer": "makefile make mk gnumakefile",
    "make.CMakeLexer": "cmake cmakelists.txt",
    "markup.MarkdownLexer": "md mdx markdown",
    "markup.RstLexer": "rst",
    "markup.TexLexer": "tex latex",
    "ml.OcamlLexer": "ml mli ocaml",
    "nix.NixLexer": "nix",
    "objective.ObjectiveCLexer": "m mm objc objective-c",
    "objective.SwiftLexer": "swift",
    "perl.PerlLexer": "pl pm perl",
    "php.PhpLexer": "php",
    PYTHON: "py pyi pyw python python3 bzl",
    "r.SLexer": "r",
    "RubyLexer": "rb ruby rake gemspec gemfile rakefile ru",
    "rust.RustLexer": "rs rust",
    "scripting.LuaLexer": "lua",
    "shell.BashLexer": "sh bash zsh shell console bashrc zshrc env",
    "shell.FishShellLexer": "fish",
    "shell.PowerShellLexer": "ps1 psm1 powershell pwsh",
    "solidity.SolidityLexer": "sol solidity",
    "sql.SqlLexer": "sql",
    "django.DjangoLexer": "jinja jinja2 j2",
    "testing.GherkinLexer": "feature gherkin",
    "zig.ZigLexer": "zig",
}
_LANGUAGES_BY_NAME = {name: language for language, names in LANGUAGES.items() for name in names.split()}

#: Maps fragments of Pygments' patterns that backtrack needlessly or catastrophically to their replacements.
PATTERN_REPLACEMENTS = {
    r"(`.{1,500}?)(<": r"(`[^`<\n]+)(<",  # reStructuredText: a link
    r"//(?:\\[^\S\n]*\n|[^\n])*": r"//(?:\\[^\S\n]*\n|[^\n])*+",  # The C family: a line comment with continuations
    r'(?:@"(?:""|[^"])*"|': r'(?:@"(?:""|[^"])*+"|',  # C#: a verbatim string in an attribute
    r"^((?:(?!<!--)[^\n])+)(": r"^((?:[^\n<]++|<(?!!--))++)(",  # Markdown: an underlined heading
    r"[\w?.$]{1,100})(\s*)(:)": r"[\w?.$]{1,100}+)(\s*)(:)",  # TypeScript: a name before a colon
    r"]|\\u[a-fA-F0-9]{4}))*": r"]++|\\u[a-fA-F0-9]{4}))*+",  # JavaScript: the rest of an identifier
    # The rules for function signatures in the C family are disabled with `(?!)`, which never matches.
    r"|::)+(?:[&*\s])+)": r"|::)+(?!))",
    r"{1,80}>)[&*]*)": r"{1,80}>)(?!))",
    r"((?!(?:alignas|alignof|": r"((?!)(?!(?:alignas|alignof|",
}


def detect_language(name: str | None) -> str | None:
    """Return the key of `LANGUAGES` for `name`, which is a file path or a fence label. None if there is none."""
    base_name = (name or "").replace("\\", "/").rpartition("/")[2].lower()
    extension = base_name.rpartition(".")[2]
    return _LANGUAGES_BY_NAME.get(base_name) or _LANGUAGES_BY_NAME.get(extension)


@cache
def load_lexer(language: str) -> Any:
    """Import and return the lexer class of `language`, a key of `LANGUAGES`."""
    module_name, _, class_name = language.rpartition(".")
    module = import_module(f"pygments.lexers.{module_name}" if module_name else ".lexers", __package__)
    return getattr(module, class_name)
