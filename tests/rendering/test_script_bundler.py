import re

import pytest

from runshelf.rendering.assets import bundle_page_assets
from runshelf.rendering.finalize import ThemeError


def bundle_modules(main, *, keep_names=True, **modules):
    files = {f"scripts/{name}.js": source for name, source in {"main": main, **modules}.items()}
    return bundle_page_assets("main", files, "themes/mine/{}".format, keep_names=keep_names).script


@pytest.fixture(params=[True, False], ids=["original names", "short names"])
def run_modules(request, page):
    """Bundle and minify the modules, run them in the browser, and return the value that they pass to `report`."""

    def run(main, **modules):
        script = bundle_modules(main, keep_names=request.param, **modules)
        return page.evaluate(f"() => new Promise((report) => {{ 'use strict'; {script} }})")

    return run


def test_aliased_import_refers_to_the_exported_value(run_modules):
    main = "import { a as b, b as a } from './lib.js'; report([a, b]);"
    assert run_modules(main, lib="export const a = 1, b = 2;") == [2, 1]


def test_aliased_import_is_a_live_binding(run_modules):
    main = "import { count as total, increment } from './lib.js'; increment(); report({ total });"
    lib = "export let count = 0; export function increment() { count++; }"
    assert run_modules(main, lib=lib) == {"total": 1}


def test_aliased_import_is_not_shadowed_by_a_parameter_with_its_original_name(run_modules):
    main = "import { a as b } from './lib.js'; report([10].map((a) => a + b));"
    assert run_modules(main, lib="export const a = 1;") == [11]


def test_export_list_can_rename_and_pass_on_an_import(run_modules):
    main = "import { c } from './middle.js'; report(c);"
    middle = "import { a as b } from './lib.js'; export { b as c };"
    assert run_modules(main, middle=middle, lib="const a = 7; export { a };") == 7


@pytest.mark.parametrize(
    "declaration",
    [
        "const value = 2;",
        "let { key: [value = 2] } = { key: [] };",
        "const { value = 0 } = { value: 2 };",
        "if (true) { var value = 2; }",
        "for (var value of [2]);",
    ],
)
def test_variable_declared_in_two_modules_has_a_value_in_each(run_modules, declaration):
    main = "import { read } from './lib.js'; const value = 1; report([value, read()]);"
    lib = declaration + " export const read = () => ({ value });"
    assert run_modules(main, lib=lib) == [1, {"value": 2}]


def test_function_declared_in_two_modules_has_a_body_in_each(run_modules):
    main = "import { a } from './lib.js'; function get() { return 1; } report([get(), a]);"
    assert run_modules(main, lib="function get() { return 2; } export const a = get();") == [1, 2]


@pytest.mark.parametrize(
    "text",
    ["a\n// b\nc", "a\n/* b */\nc", "a\nexport b", "a\nimport { b } from './b.js';", "/** @type {b} */"],
)
def test_template_literal_keeps_text_that_looks_like_code(run_modules, text):
    assert run_modules(f"report(`{text}`);") == text


def test_statements_without_semicolons_stay_separate_across_modules(run_modules):
    main = "const log = []\nimport './lib.js';\n[2].forEach((item) => log.push(item))\nreport(log)"
    assert run_modules(main, lib="[1].forEach((item) => log.push(item)) // no newline") == [1, 2]


def test_module_runs_once_in_a_cycle_of_imports(run_modules):
    main = "import './lib.js'; import { a } from './lib.js'; export function get() { return 1; } report(a);"
    assert run_modules(main, lib="import { get as read } from './main.js'; export const a = read();") == 1


def test_global_is_kept_when_a_parameter_elsewhere_has_its_name(run_modules):
    main = "const double = (innerWidth) => 2 * innerWidth; const { key = innerHeight } = {};"
    assert run_modules(main + "report([double(2), innerWidth > 0, key > 0]);") == [4, True, True]


def test_comments_are_removed():
    assert "remark" not in bundle_modules("/** remark */\nreport(/* remark */ 1); // remark")


def test_local_names_are_shortened_unless_they_are_kept():
    source = (
        "report(function () { for (const firstName of arguments) report((secondName) => firstName + secondName); });"
    )
    assert "Name" in bundle_modules(source, keep_names=True)
    assert "Name" not in bundle_modules(source, keep_names=False)


def test_private_members_are_shortened_to_distinct_names():
    source = "class A { #firstName = 1; #secondName() { return this.#firstName; } f = this.#secondName(); } new A();"
    assert re.findall(r"#\w+", bundle_modules(source, keep_names=False)) == ["#b", "#a", "#b", "#a"]


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("import a from './lib.js';", "default and namespace imports are not supported"),
        ("import * as a from './lib.js';", "default and namespace imports are not supported"),
        ("export default 1;", "`export default` is not supported"),
        ("export { a } from './lib.js';", "`export ... from` is not supported"),
        ("export * from './lib.js';", "`export ... from` is not supported"),
        ("import { b } from './lib.js';", "imports `b`, which scripts/lib.js does not export"),
        ("import { b } from './main.js';", "imports `b`, which scripts/main.js does not export"),
        ("import './missing.js';", "imports scripts/missing.js, which is not a file of the theme"),
        ("const = 1;", "invalid JavaScript syntax"),
    ],
)
def test_unsupported_statement_is_reported_with_its_file_and_line(statement, reason):
    with pytest.raises(ThemeError, match=re.escape(f"themes/mine/scripts/main.js, line 3: {reason}")):
        bundle_modules(f"report(1);\n\n{statement}\n", lib="export const a = 1;")
