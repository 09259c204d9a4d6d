"""What git's settings make protected, and what of the person's settings and secrets a command can read."""

import os
import tomllib

import pytest
import yaml

from rota.sandbox.names import looks_secret
from rota.sandbox.scanning import scan, scan_root
from rota.sandbox.tool_settings import without_credentials
from tests.sandbox.trials import commit_all, git, write

HOOKS = "[core]\nhooksPath = tools/hooks\n"


@pytest.mark.parametrize(
    "files",
    [
        {".gitconfig": HOOKS},
        {".config/git/config": "[core]\nhooksPath = ~/project/tools/hooks\n"},
        {"system": HOOKS},
        {".gitconfig": "[include]\npath = one\n", "one": "[include]\npath = ~/two\n", "two": HOOKS},
        {".gitconfig": '[includeIf "onbranch:later"]\npath = work\n', "work": HOOKS},
        {"project/.git/config.worktree": HOOKS},
        {".gitconfig": "[init]\ntemplateDir = ~/project/tools\n"},
        {".gitconfig": "[core]\nfsmonitor = tools/hooks/pre-commit\n"},
        {".gitconfig": "[filter \"tidy\"]\nclean = python3 'tools/hooks/pre-commit' %f\n"},
        {".gitconfig": "[alias]\ncheck = !sh $HOME/project/tools/hooks/pre-commit\n"},
        {".gitconfig": "[include]\npath = project/tools/hooks/pre-commit\n"},
    ],
)
def test_what_git_would_run_is_protected_wherever_it_gets_the_setting(run, folder, home, monkeypatch, files):
    hook = write(folder / "tools/hooks/pre-commit", "# As it was")
    commit_all(folder)
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", str(home / "system"))
    for name, text in files.items():
        write(home / name, text)
    run("echo planted > tools/hooks/pre-commit; mv tools moved; echo changed > notes.txt")
    assert (hook.read_text(), (folder / "notes.txt").read_text()) == ("# As it was", "changed\n")


def test_hooks_are_protected_before_they_exist_and_from_the_repository_above(spec, folder, home):
    git(home, "init")
    git(home, "config", "core.hooksPath", "project/hooks")
    git(home, "config", "alias.notes", "log -- project/notes.txt")
    scanned = scan(scan_root(spec))
    assert scanned.protects(str(folder / "hooks/pre-commit"))
    assert not scanned.protects(str(folder / "notes.txt"))


def test_a_git_config_that_is_a_link_into_the_folder_is_protected(spec, folder, home):
    (home / ".gitconfig").symlink_to(write(folder / "gitconfig", ""))
    assert scan(scan_root(spec)).protects(str(folder / "gitconfig"))


def test_a_repositorys_config_shows_only_what_git_needs(run, folder):
    commit_all(folder)
    git(folder, "remote", "add", "origin", "https://private@forge.test/a.git")
    git(folder, "config", "sendemail.smtpPass", "private")
    git(folder, "config", "url.https://private@forge.test/.insteadOf", "forge:")
    git(folder, "config", "include.path", "../local")
    write(folder / "local", "[hub]\nkey = private\n")
    write(folder / ".git/git-crypt/keys/default")
    assert run("grep -r private .; git remote get-url origin") == "https://forge.test/a.git\n"


SETTINGS = {
    ".config/mise/config.toml": '[tools]\nnode = "22"\n[env]\nGH = "private"\n',
    ".condarc": "channels:\n- https://conda.test/t/private/team\n# private\nanaconda_key: private\n",
    ".npmrc": "@a:registry=https://npm.test/\n//npm.test/:_authToken=private\nkey=private\nignore-scripts=true",
    ".yarnrc": '"@a:registry" "https://me:private@npm.test/"\notp private\n',
    ".yarnrc.yml": "npmScopes: {a: {npmRegistryServer: 'https://npm.test', npmAuthToken: private}}",
    ".cargo/config.toml": 'registries.a = { index = "sparse+https://crates.test/", token = "private" }',
    ".config/uv/uv.toml": '[[index]]\nurl = "https://py.test/simple?key=private"\ndefault = true\n',
    ".config/go/env": "GOPROXY=https://me:private@go.test,direct\nGOAUTH=echo private\n",
    ".gemrc": ":sources:\n- https://private@gems.test/\n:rubygems_key: private\n",
    ".pip/pip.conf": "not a config: private",
}


def test_a_command_gets_the_indexes_and_versions_from_the_persons_settings_and_no_secret(run, home):
    for name, text in SETTINGS.items():
        write(home / name, text)
    assert "private" not in run(f"grep -Rh . ~ {home}/.config {home}/.condarc")
    seen = dict(
        zip(SETTINGS, run("".join(f"cat ~/{n}; echo %;" for n in SETTINGS)).split("%\n"), strict=False)
    )
    assert tomllib.loads(seen[".config/mise/config.toml"]) == {"tools": {"node": "22"}}
    assert yaml.safe_load(seen[".condarc"]) == {"channels": ["https://conda.test/team"]}
    assert seen[".npmrc"] == "@a:registry=https://npm.test/\nignore-scripts=true\n"
    assert seen[".yarnrc"] == '"@a:registry" "https://npm.test/"\n'
    assert yaml.safe_load(seen[".yarnrc.yml"])["npmScopes"]["a"] == {"npmRegistryServer": "https://npm.test"}
    assert tomllib.loads(seen[".cargo/config.toml"])["registries"]["a"] == {
        "index": "sparse+https://crates.test/"
    }
    assert tomllib.loads(seen[".config/uv/uv.toml"])["index"] == [
        {"url": "https://py.test/simple", "default": True}
    ]
    assert seen[".config/go/env"] == "GOPROXY=https://go.test,direct\n"
    assert seen[".gemrc"] == ":sources:\n- https://gems.test/\n"


def test_a_virtualenvs_own_index_token_is_hidden(run, folder):
    write(folder / ".venv/pip.conf")
    assert run("cat .venv/pip.conf") == ""


def test_mises_settings_in_the_folder_keep_their_tools_and_lose_their_variables(run, folder):
    write(folder / "mise.local.toml", SETTINGS[".config/mise/config.toml"])
    assert tomllib.loads(run("cat mise.local.toml")) == {"tools": {"node": "22"}}


@pytest.mark.parametrize(
    ("given", "passed_on"),
    [
        ("socks5://me:p@ss@proxy.test:1080", "socks5://proxy.test:1080"),
        ("me:pass@proxy.test:3128", "proxy.test:3128"),
        ("https://dl.test/aB3dE5fG7hI9jK1l/team/simple/", "https://dl.test/team/simple/"),
        (
            "https://feeds.test/_packaging/main@Local/simple/",
            "https://feeds.test/_packaging/main@Local/simple/",
        ),
        ("git@forge.test:a/b.git", "git@forge.test:a/b.git"),
    ],
)
def test_an_address_loses_its_credentials_and_nothing_else(given, passed_on):
    assert without_credentials(given) == passed_on


def test_backups_of_key_files_are_secret_too_and_source_files_are_not():
    copies = """.env~ #.env# ..env.swp .env.local~ prod.env.bak terraform.tfstate.backup
        terraform.tfstate.1700000000.backup key.pem.old .npmrc.orig credentials.json.1 a.auto.tfvars.json"""
    assert [name for name in copies.split() if not looks_secret(f"/app/{name}")] == []
    sources = "env.py secrets.py keys.bak .environment .env.example notes.txt~ token.json.md promise.toml"
    assert [name for name in sources.split() if looks_secret(f"/app/{name}")] == []


def test_an_env_file_reads_as_empty_whatever_it_is_called(run, folder, home, monkeypatch):
    files = write(folder / "deploy/settings"), write(home / "bin/settings"), home / "missing"
    write(folder / "deploy/settings~")
    os.link(files[0], folder / "twin")
    monkeypatch.setenv("PATH", str(home / "bin"), prepend=":")
    line = f"grep -rh . . {home}/bin"
    assert run(line).count("private") == 4
    assert run(line, env_files=tuple(map(str, files))) == "milk\n"
