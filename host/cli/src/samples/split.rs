//! Finds the objects in a stream: one a line, indented, or in a list. Unlike a JSON parser, it goes
//! on after a broken one, so that every fault is reported and the other samples still run.

use std::io::{self, BufRead};

use super::SHAPE;

/// The embedded broker must be able to hold a record beside those that are still unfinished.
pub const MAX_SAMPLE_BYTES: usize = 2 << 20;
/// Files that were joined have a byte order mark each.
const BETWEEN_OBJECTS: &[u8] = " \t\r\n[],\u{feff}".as_bytes();

pub struct Splitter<R> {
    input: R,
    line: usize,
    position: usize,
}

pub struct Piece {
    pub line: usize,
    pub start: usize,
    /// Or the problem, with its fix.
    pub text: Result<String, String>,
}

impl<R: BufRead> Splitter<R> {
    pub fn new(input: R) -> Self {
        Self { input, line: 1, position: 0 }
    }

    pub fn next(&mut self) -> io::Result<Option<Piece>> {
        while self.take_if(|byte| BETWEEN_OBJECTS.contains(&byte))?.is_some() {}
        let (line, start) = (self.line, self.position);
        let text = match self.input.fill_buf()?.first() {
            None => return Ok(None),
            Some(b'{') => text(self.object()?),
            Some(_) => {
                while self.take_if(|byte| byte != b'\n')?.is_some() {}
                Err(format!("this is not a JSON object\n  fix: {SHAPE}"))
            }
        };
        Ok(Some(Piece { line, start, text }))
    }

    /// Up to its closing brace. One that is left open ends where a line starts with the next.
    fn object(&mut self) -> io::Result<Vec<u8>> {
        let (mut bytes, mut depth) = (Vec::new(), 0_usize);
        let (mut in_string, mut escaped, mut starts_line) = (false, false, false);
        while let Some(byte) = self.take_if(|byte| !(starts_line && byte == b'{'))? {
            if bytes.len() <= MAX_SAMPLE_BYTES {
                bytes.push(byte);
            }
            starts_line = byte == b'\n';
            match byte {
                b'\n' => (in_string, escaped) = (false, false),
                _ if escaped => escaped = false,
                b'\\' => escaped = in_string,
                b'"' => in_string = !in_string,
                _ if in_string => {}
                b'{' => depth += 1,
                b'}' if depth == 1 => break,
                b'}' => depth -= 1,
                _ => {}
            }
        }
        Ok(bytes)
    }

    fn take_if(&mut self, wanted: impl FnOnce(u8) -> bool) -> io::Result<Option<u8>> {
        let byte = self.input.fill_buf()?.first().copied().filter(|&byte| wanted(byte));
        if byte.is_some() {
            self.input.consume(1);
            self.position += 1;
            self.line += usize::from(byte == Some(b'\n'));
        }
        Ok(byte)
    }
}

fn text(bytes: Vec<u8>) -> Result<String, String> {
    if bytes.len() > MAX_SAMPLE_BYTES {
        let fix = "try such records on real Kafka";
        return Err(format!("the sample is longer than the limit of 2 MiB\n  fix: {fix}"));
    }
    String::from_utf8(bytes).map_err(|_| {
        let fix = "save the file as UTF-8; for binary data write `value_base64`, as `penstock sample` does";
        format!("this is not UTF-8\n  fix: {fix}")
    })
}
