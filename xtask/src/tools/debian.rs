//! Programs that Debian has and conda-forge does not.

use anyhow::{bail, ensure};
use xshell::{Shell, cmd};

use super::{find, folder};

/// Unpacks packages, and the libraries that this system lacks, under `root` in the program's folder.
/// A script in its `bin` starts the program. Nothing needs to be run as root.
pub fn unpack(sh: &Shell, program: &str, packages: &[&str]) -> anyhow::Result<()> {
    ensure!(find(sh, "apt-get").is_some(), "apt-get is not on PATH");
    let prefix = &folder(program);
    eprintln!("unpacking {} in {}", packages.join(" and "), prefix.display());
    sh.remove_path(prefix)?;
    let (downloads, root) = (sh.create_temp_dir()?, prefix.join("root"));
    let _in_downloads = sh.push_dir(downloads.path());
    sh.create_dir("lists/partial")?;
    sh.create_dir(&root)?;
    // The system's own lists may be missing or out of date.
    let own = ["Dir::State::Lists={}/lists", "Dir::Cache={}"];
    let own = own.map(|option| option.replace("{}", &downloads.path().to_string_lossy()));
    let apt = || cmd!(sh, "apt-get -q").args(own.iter().flat_map(|option| ["-o", option]));
    apt().arg("update").run()?;
    let plan =
        apt().args(["install", "--simulate", "--no-install-recommends"]).args(packages).read()?;
    let missing = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
    apt().arg("download").args(missing).run()?;
    for file in sh.read_dir(".")?.iter().filter(|file| file.extension() == Some("deb".as_ref())) {
        cmd!(sh, "dpkg --extract {file} {root}").quiet().run()?;
    }

    let places = ["usr/lib/chromium", "usr/sbin", "usr/bin", "bin"]
        .map(|place| format!("{place}/{program}"));
    let Some(place) = places.iter().find(|place| root.join(place).is_file()) else {
        bail!("the package has no {program}");
    };
    let lib = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let script = format!(
        "#!/bin/sh\nroot=${{0%/*}}/../root\n\
         LD_LIBRARY_PATH=$root/usr/{lib}:$root/usr/{lib}/pulseaudio:$root/{lib} \
         exec \"$root/{place}\" \"$@\"\n"
    );
    let wrapper = prefix.join("bin").join(program);
    sh.write_file(&wrapper, script)?;
    Ok(cmd!(sh, "chmod +x {wrapper}").quiet().run()?)
}
