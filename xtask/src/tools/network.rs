//! What the gateway's tests need to make hosts out of network namespaces.

use std::path::Path;

use anyhow::{Context, ensure};
use xshell::{Cmd, Shell, cmd};

use super::{debian, find, folder};

/// Each program, with the Debian package that has it. conda-forge has neither.
const PROGRAMS: [(&str, &str); 2] = [("nft", "nftables"), ("ip", "iproute2")];
const AS_OWN_ROOT: [&str; 3] = ["unshare", "--user", "--map-root-user"];

/// Makes sure that [`with_namespaces`] works, and that the tests will find nft and ip.
pub fn network(sh: &Shell) -> anyhow::Result<()> {
    ensure!(cfg!(target_os = "linux"), "network namespaces need Linux");
    for program in ["unshare", "setpriv"] {
        find(sh, program).with_context(|| format!("{program} is missing: install util-linux"))?;
    }
    with_namespaces(sh, "unshare").args(["--net", "true"]).quiet().run().context(
        "cannot make a network namespace: allow unprivileged user namespaces, or run this as root",
    )?;
    for (program, package) in PROGRAMS {
        let folders = [Path::new("/usr/sbin"), Path::new("/sbin"), &folder(program).join("bin")];
        if find(sh, program).is_none() && !folders.iter().any(|at| at.join(program).is_file()) {
            debian::unpack(sh, program, &[package])
                .with_context(|| format!("{program} is missing: install {package}"))?;
        }
    }
    Ok(())
}

/// A command that may make network namespaces: if we may not, as the root of a user namespace.
pub fn with_namespaces<'a>(sh: &'a Shell, program: impl AsRef<Path>) -> Cmd<'a> {
    if cmd!(sh, "unshare --net true").quiet().ignore_stderr().run().is_ok() {
        return sh.cmd(program);
    }
    sh.cmd(AS_OWN_ROOT[0]).args(&AS_OWN_ROOT[1..]).arg(program.as_ref())
}
