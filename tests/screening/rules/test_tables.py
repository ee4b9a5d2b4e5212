"""Table columns whose header names a secret."""

import pytest

from support.masking import mask_text


@pytest.mark.parametrize(
    "template",
    [
        "name,password,role\nann,{0},admin\nbob,{1},guest",
        "     1→name,password\n     2→ann,{0}\r\n     3→bob,{1}\r\n",
        "1\tname,password\n2\tann,{0}\n3\tbob,{1}",
        '"name","password"\n"Doe, Ann","{0}"\n"bob","{1}"',
        "name, password, role\nann, {0}, admin\nbob, {1}, guest",
        "name;password\nann;{0}\nbob;{1}",
        "user\tpassword\nann\t{0}\nbob\t{1}",
        "a,b,c\n1,2,3\nname,password\nann,{0}\nbob,{1}",
        "| User | Password |\n|---|---|\n| ann | `{0}` |\n| bob | {1} |",
        " name | password \n------+----------\n ann  | {0}\n bob  | {1}\n(2 rows)",
        "USER    PASSWORD\nann     {0}\nbob     {1}",
        "INSERT INTO users (name, password, made) VALUES ('Doe, Ann', '{0}', now()),\n  ('bob', '{1}', NULL);",
    ],
)
def test_every_cell_of_password_column_is_masked(template):
    expected = template.format("[masked:password-1]", "[masked:password-2]")
    assert mask_text(template.format("otter9", "heron7")) == expected


@pytest.mark.parametrize(
    "text",
    [
        "| Method | Check |\n|---|---|\n| Passkey + Password | Auth0Gateway checks it |",
        "| Provider | Password |\n|---|---|\n| LDAP | supported |\n| SAML | no |",
        "| Secret | Purpose |\n|---|---|\n| `NPM_TOKEN` | publishing |\n| `deploy-key-2` | releases |",
        "| ann | password |\n| bob | passkey2 |",
        "line,token,count\n1,IDENTIFIER,3",
        "name,password_hint\nann,first-pet-2019",
        "name,password\nthis,line,has,more2,cells",
    ],
)
def test_other_cells_are_kept(text):
    assert mask_text(text) == text
