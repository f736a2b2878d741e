//! Chromium, for the console's tests.

use std::path::PathBuf;

use anyhow::Context;
use xshell::Shell;

use super::{debian, find, folder};

const HEADLESS: &str = "chromium-headless-shell";
const INSTALLED: [&str; 4] = [
    "google-chrome",
    "chromium",
    HEADLESS,
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];

/// The browser that `CHROMIUM` names, an installed one, or Debian's.
pub fn chromium(sh: &Shell) -> anyhow::Result<PathBuf> {
    let named = sh.var_os("CHROMIUM").filter(|path| !path.is_empty()).map(PathBuf::from);
    if let Some(path) = named.or_else(|| INSTALLED.iter().find_map(|name| find(sh, name))) {
        return Ok(path);
    }
    let prefix = folder(HEADLESS);
    let path = prefix.join("bin").join(HEADLESS);
    if !path.is_file() {
        debian::unpack(sh, HEADLESS, &[HEADLESS, "fonts-dejavu-core"])
            .context("Chromium is missing: install it, or name it in CHROMIUM")?;
    }
    // A machine with no browser may have no fonts either, and then no text is laid out.
    let fonts = prefix.join("fonts.conf");
    sh.write_file(
        &fonts,
        "<fontconfig>\
           <dir prefix='relative'>root/usr/share/fonts</dir><dir>/usr/share/fonts</dir>\
           <cachedir prefix='xdg'>fontconfig</cachedir>\
         </fontconfig>",
    )?;
    sh.set_var("FONTCONFIG_FILE", fonts);
    Ok(path)
}
