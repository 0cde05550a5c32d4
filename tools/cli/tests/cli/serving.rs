//! A running `lumbung serve`.

use std::io::{BufRead, BufReader, Read};
use std::net::SocketAddr;
use std::process::{Child, ChildStderr, Command};

use crate::client::KEY;
use crate::sandbox::{Ran, Sandbox};
use crate::signal::{self, STOP_SIGNALS};

pub(crate) const SERVE: &str = "serve data --listen 127.0.0.1:0";

pub(crate) struct Serving {
    pub(crate) child: Child,
    pub(crate) address: SocketAddr,
    log: BufReader<ChildStderr>,
    logged: String,
}

impl Serving {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let (mut log, mut logged) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        while !logged.contains("serving") {
            assert_ne!(log.read_line(&mut logged).unwrap(), 0, "{logged}");
        }
        let address = logged
            .trim_end()
            .rsplit('/')
            .nth(1)
            .unwrap()
            .parse()
            .unwrap();
        Self {
            child,
            address,
            log,
            logged,
        }
    }

    pub(crate) fn with_key(sandbox: &Sandbox) -> Self {
        Self::start(sandbox.command(SERVE).env("LUMBUNG_KEY", KEY))
    }

    pub(crate) fn terminate(self) -> Ran {
        self.stop(STOP_SIGNALS[0])
    }

    pub(crate) fn stop(mut self, signal: u32) -> Ran {
        signal::send(&self.child, signal);
        self.log.read_to_string(&mut self.logged).unwrap();
        Ran {
            stdout: std::io::read_to_string(self.child.stdout.take().unwrap()).unwrap(),
            stderr: self.logged.clone(),
            code: self.child.wait().unwrap().code().unwrap(),
        }
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
