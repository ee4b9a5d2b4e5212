"""Recognizing home directories, whose names must not become part of a project's name."""

import pytest

from runshelf.projects.paths import is_home_directory, list_directory_names

HOME_DIRECTORIES = [
    "/home/someone",
    "/var/home/someone",
    "/Users/someone",
    "/root",
    "C:/Users/someone",
    "/c/Users/someone",
    "/mnt/c/Users/someone",
    "//?/C:/Users/someone",
    "//wsl$/Ubuntu/home/someone",
    "//wsl.localhost/Ubuntu-24.04/home/someone",
    "//WSL.LOCALHOST/Debian/root",
    "//?/UNC/wsl.localhost/Ubuntu/home/someone",
]


@pytest.mark.parametrize("directory", HOME_DIRECTORIES)
def test_home_directory_is_recognized(directory):
    assert is_home_directory(directory)


@pytest.mark.parametrize("directory", ["/home", "/home/someone/demo", "/rootfs", "/srv/home/demo", "//wsl$/Ubuntu/srv"])
def test_other_directory_is_not_a_home_directory(directory):
    assert not is_home_directory(directory)


@pytest.mark.parametrize("home_directory", HOME_DIRECTORIES)
def test_directory_names_stop_below_a_home_directory(home_directory):
    assert list_directory_names(f"{home_directory}/demo/web") == ["web", "demo"]
