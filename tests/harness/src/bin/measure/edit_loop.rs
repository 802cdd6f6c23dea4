//! `dev --watch` on a new project, from a one-line edit to that edit's first verdict.

use std::io::{BufRead, BufReader, pipe};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use penstock_tests::binary;
use penstock_tests::project::Project;

pub fn report(runs: usize, baseline: Option<&Path>) {
    for (language, source) in
        [("rust", "src/lib.rs"), ("python", "handler.py"), ("js", "handler.js")]
    {
        let own = median("this build", &binary(), (language, source), runs);
        if let Some(baseline) = baseline {
            println!("  ratio {:.2}", own / median("baseline", baseline, (language, source), runs));
        }
    }
}

fn median(name: &str, program: &Path, (language, source): (&str, &str), runs: usize) -> f64 {
    let project = Project::new(language);
    let (printed, writer) = pipe().expect("a pipe");
    let mut dev = Command::new(program)
        .args(["dev", "--watch"])
        .current_dir(&project.dir)
        .env("XDG_CACHE_HOME", project.cache_home())
        .stdout(writer.try_clone().expect("a pipe"))
        .stderr(writer)
        .spawn()
        .expect("it runs");
    let mut lines = BufReader::new(printed).lines().map_while(Result::ok);
    let mut await_line = |text: &str| assert!(lines.any(|line| line.contains(text)), "no {text}");
    let mut times: Vec<f64> = (0..runs)
        .map(|run| {
            await_line("waiting for a change");
            let start = Instant::now();
            project.edit(source, "must be positive", &format!("must be positive, {run}:"));
            await_line(&format!("must be positive, {run}:"));
            start.elapsed().as_secs_f64()
        })
        .collect();
    dev.kill().and_then(|()| dev.wait()).expect("it ends");
    times.sort_by(f64::total_cmp);
    let [least, median, most] = [0, runs / 2, runs - 1].map(|index| times[index]);
    println!("save to verdict, {language}, {name}: {median:.2} s ({least:.2} to {most:.2})");
    median
}
