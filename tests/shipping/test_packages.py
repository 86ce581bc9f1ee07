"""`make install`, the .deb and the RPM, as files. test_real_systemd.py installs the .deb."""

from lab import REPO, output_of

SETTINGS = "/etc/driverlabel/driverlabel.env"
FILES = {
    SETTINGS,
    "/etc/driverlabel/rules.d",
    "/usr/bin/driverlabel",
    "/usr/bin/kubectl-driverlabel",
    "/usr/share/bash-completion/completions/driverlabel",
    "/usr/share/man/man1/driverlabel.1",
    "/usr/share/man/man5/driverlabel-rules.5",
}


def names(paths):
    """Whether manual pages are compressed is up to the packaging tool."""
    return {path.rstrip("/").removesuffix(".gz") for path in paths}


def test_deb_is_lintian_clean(deb):
    assert output_of("lintian", "--fail-on=error,warning", deb) == ""


def test_deb_has_every_file_and_keeps_edited_settings(deb, version):
    listing = output_of("dpkg-deb", "--contents", deb).splitlines()
    paths = names(line.split()[5][1:] for line in listing)
    assert paths >= FILES
    assert any(path.endswith("/lib/systemd/system/driverlabel.service") for path in paths)
    assert output_of("dpkg-deb", "--info", deb, "conffiles").split() == [SETTINGS]
    assert output_of("dpkg-deb", "--field", deb, "Version").strip() == version


def test_deb_depends_on_the_libraries_that_are_loaded_on_demand(deb):
    depends = output_of("dpkg-deb", "--field", deb, "Depends")
    assert "libcurl4" in depends and "libssl3" in depends


def test_rpm_has_every_file_and_keeps_edited_settings(rpm, version, tmp_path):
    def query(*options: str) -> str:
        return output_of("rpm", f"--dbpath={tmp_path}", "--query", "--package", *options, rpm)

    assert names(query("--list").split()) >= {*FILES, "/usr/lib/systemd/system/driverlabel.service"}
    assert query("--configfiles").split() == [SETTINGS]
    assert query("--queryformat=%{VERSION}") == version


def test_make_install_gives_a_unit_that_points_at_what_it_installed(tmp_path, version):
    output_of("make", "-C", REPO, "install", f"PREFIX={tmp_path}", f"SYSCONFDIR={tmp_path}/etc",
              f"UNITDIR={tmp_path}/units", f"BUILD={tmp_path}/build", "CFLAGS=-O0")
    unit = dict(line.split("=", 1) for line in
                (tmp_path / "units/driverlabel.service").read_text().splitlines() if "=" in line)
    assert unit["ExecStart"] == f"{tmp_path}/bin/driverlabel run"
    assert unit["EnvironmentFile"] == f"-{tmp_path}{SETTINGS}"
    assert (tmp_path / SETTINGS[1:]).exists()
    assert version in output_of(tmp_path / "bin/driverlabel", "--version")
