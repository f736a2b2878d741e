//! The size and shape of the file that `--file` names.

use std::path::Path;
use std::process::Command;

use outrigger_testbed::{Sidecar, eventually};
use tempfile::TempDir;
use tokio::net::unix::pipe::OpenOptions;

use crate::{MIB, Outcome, assert_served_within, local};

/// A sidecar that follows a manifest. It outlives a bad one, so its peak memory can be read.
struct Following {
    sidecar: Sidecar,
    folder: TempDir,
}

impl Following {
    async fn start(content: &str) -> anyhow::Result<Self> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("gameserver.yaml");
        std::fs::write(&path, content)?;
        Ok(Self { sidecar: local().arg("--file").arg(path).start().await?, folder })
    }

    fn replace(&self, create: impl FnOnce(&Path) -> std::io::Result<()>) -> Outcome {
        let new = self.folder.path().join("new");
        create(&new)?;
        Ok(std::fs::rename(new, self.folder.path().join("gameserver.yaml"))?)
    }

    async fn refuses(&self, content: &str, cause: &str) -> Outcome {
        let refusals = || self.sidecar.process.output().matches(cause).count();
        let before = refusals();
        self.replace(|path| std::fs::write(path, content))?;
        let output = || self.sidecar.process.output();
        eventually(async || {
            anyhow::ensure!(refusals() > before, "{}", output());
            Ok(())
        })
        .await
    }
}

fn yaml(pad: &str) -> String {
    format!("kind: GameServer\npad: {pad}\n")
}

fn json(pad: &str) -> String {
    format!(r#"{{"kind": "GameServer", "pad": {pad}}}"#)
}

fn make_pipe(path: &Path) -> std::io::Result<()> {
    Command::new("mkfifo").arg(path).status().map(|status| assert!(status.success()))
}

#[tokio::test]
async fn a_manifest_may_take_4_mib() -> Outcome {
    let longest = json("0") + &"\n".repeat(4 * MIB - json("0").len());
    let following = Following::start(&longest).await?;
    following.refuses(&(longest + "\n"), "it is longer than 4 MiB").await?;
    following.replace(|path| std::fs::File::create(path)?.set_len(1 << 40))?;
    assert_served_within(&following.sidecar, 48).await?;

    let mut endless = local().args(["--file", "/dev/zero"]).spawn()?.process;
    assert_eq!(endless.exited().await?.code(), Some(1));
    endless.printed("cannot read /dev/zero: it is longer than 4 MiB").await.map(drop)
}

#[tokio::test]
async fn a_manifest_may_have_250_000_keys_and_values() -> Outcome {
    const TOO_MANY: &str = "it has over 250000 keys and values";
    // With the five around them, these make 250,000. Objects of one key are the costliest.
    let nest = format!("{}0{},", r#"{"a":"#.repeat(12), "}".repeat(12));
    let items = |more: &str| format!("[{}{}{more}0]", nest.repeat(9999), "0,".repeat(19));
    let following = Following::start(&json(&items(""))).await?;
    following.refuses(&json(&items("0,")), TOO_MANY).await?;
    following.refuses(&yaml(&items("0,")), TOO_MANY).await?;
    assert_served_within(&following.sidecar, 192).await
}

#[tokio::test]
async fn aliases_count_as_what_they_expand_to() -> Outcome {
    let copies =
        |count: usize| yaml(&format!("[&a {}{}]", "x".repeat(MIB - 10), ", *a".repeat(count - 1)));
    let following = Following::start(&copies(8)).await?;
    following.refuses(&copies(9), "it has over 8 MiB of text, with its aliases expanded").await?;

    let level = |level: usize| format!(", &a{level} [{}]", format!("*a{},", level - 1).repeat(9));
    let billion = yaml(&format!("[&a0 x{}]", (1..=10).map(level).collect::<String>()));
    following.refuses(&billion, "250000 keys and values, with its aliases expanded").await?;
    assert_served_within(&following.sidecar, 96).await
}

#[tokio::test]
async fn yaml_may_nest_64_levels_and_json_127() -> Outcome {
    let nested = |levels: usize| "[".repeat(levels - 1) + &"]".repeat(levels - 1);
    for (format, most) in [(yaml as fn(&str) -> String, 64), (json, 127)] {
        let following = Following::start(&format(&nested(most))).await?;
        for levels in [most + 1, 1_000_000] {
            let cause = format!("it nests deeper than {most} levels");
            following.refuses(&format(&nested(levels)), &cause).await?;
        }
        assert_served_within(&following.sidecar, 48).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_pipe_in_the_manifests_place_stops_nothing() -> Outcome {
    let following = Following::start(&yaml("0")).await?;
    following.replace(make_pipe)?;
    following.sidecar.process.printed("it is no longer a regular file").await?;
    assert_served_within(&following.sidecar, 8).await
}

#[tokio::test]
async fn a_pipe_that_nobody_finishes_does_not_hold_up_the_exit() -> Outcome {
    let folder = tempfile::tempdir()?;
    let pipe = folder.path().join("pipe");
    make_pipe(&pipe)?;
    let mut sidecar = local().arg("--file").arg(&pipe).spawn()?;
    // This succeeds once the sidecar has opened the other end.
    let _writer = eventually(async || Ok(OpenOptions::new().open_sender(&pipe)?)).await?;
    assert_eq!(sidecar.terminate().await?, Some(0));
    Ok(())
}
