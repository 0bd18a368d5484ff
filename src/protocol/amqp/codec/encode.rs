//! Writes values.

/// Appends values and counts them for the list that they are in. Each call returns the encoder, for a chain.
pub struct Encoder<'a> {
    out: &'a mut Vec<u8>,
    count: u32,
}

impl<'a> Encoder<'a> {
    #[inline]
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self { out, count: 0 }
    }

    /// One value that is already encoded.
    #[inline]
    pub fn encoded(&mut self, value: &[u8]) -> &mut Self {
        self.count += 1;
        self.out.extend_from_slice(value);
        self
    }

    #[inline]
    fn fixed(&mut self, code: u8, content: &[u8]) -> &mut Self {
        self.out.push(code);
        self.encoded(content)
    }

    #[inline]
    fn variable(&mut self, short_code: u8, content: &[u8]) -> &mut Self {
        match u8::try_from(content.len()) {
            Ok(length) => self.out.extend_from_slice(&[short_code, length]),
            Err(_) => {
                self.out.push(short_code + 0x10);
                self.out.extend_from_slice(&(content.len() as u32).to_be_bytes());
            }
        }
        self.encoded(content)
    }

    #[inline]
    fn compound(&mut self, code: u8, items: impl FnOnce(&mut Encoder<'_>)) -> &mut Self {
        self.fixed(code, &[0; 8]);
        let start = self.out.len();
        let mut inner = Encoder::new(self.out);
        items(&mut inner);
        let (count, size) = (inner.count, (self.out.len() - start + 4) as u32);
        self.out[start - 8..start].copy_from_slice(&(u64::from(size) << 32 | u64::from(count)).to_be_bytes());
        self
    }

    #[inline]
    pub fn null(&mut self) -> &mut Self {
        self.encoded(&[0x40])
    }

    #[inline]
    pub fn optional<T>(&mut self, value: Option<T>, write: impl FnOnce(&mut Self, T) -> &mut Self) -> &mut Self {
        match value {
            Some(value) => write(self, value),
            None => self.null(),
        }
    }

    #[inline]
    pub fn bool(&mut self, value: bool) -> &mut Self {
        self.encoded(&[0x42 - u8::from(value)])
    }

    pub fn ubyte(&mut self, value: u8) -> &mut Self {
        self.fixed(0x50, &[value])
    }

    pub fn ushort(&mut self, value: u16) -> &mut Self {
        self.fixed(0x60, &value.to_be_bytes())
    }

    #[inline]
    pub fn uint(&mut self, value: u32) -> &mut Self {
        match u8::try_from(value) {
            Ok(small) => self.encoded(&[0x52, small]),
            Err(_) => self.fixed(0x70, &value.to_be_bytes()),
        }
    }

    #[inline]
    pub fn ulong(&mut self, value: u64) -> &mut Self {
        match u8::try_from(value) {
            Ok(small) => self.encoded(&[0x53, small]),
            Err(_) => self.fixed(0x80, &value.to_be_bytes()),
        }
    }

    pub fn byte(&mut self, value: i8) -> &mut Self {
        self.fixed(0x51, &value.to_be_bytes())
    }

    pub fn short(&mut self, value: i16) -> &mut Self {
        self.fixed(0x61, &value.to_be_bytes())
    }

    pub fn int(&mut self, value: i32) -> &mut Self {
        self.fixed(0x71, &value.to_be_bytes())
    }

    pub fn long(&mut self, value: i64) -> &mut Self {
        self.fixed(0x81, &value.to_be_bytes())
    }

    pub fn float(&mut self, value: f32) -> &mut Self {
        self.fixed(0x72, &value.to_be_bytes())
    }

    pub fn double(&mut self, value: f64) -> &mut Self {
        self.fixed(0x82, &value.to_be_bytes())
    }

    pub fn char(&mut self, value: char) -> &mut Self {
        self.fixed(0x73, &u32::from(value).to_be_bytes())
    }

    pub fn time_ms(&mut self, value: u64) -> &mut Self {
        self.fixed(0x83, &value.to_be_bytes())
    }

    pub fn uuid(&mut self, value: u128) -> &mut Self {
        self.fixed(0x98, &value.to_be_bytes())
    }

    #[inline]
    pub fn binary(&mut self, value: &[u8]) -> &mut Self {
        self.variable(0xA0, value)
    }

    pub fn string(&mut self, value: &str) -> &mut Self {
        self.variable(0xA1, value.as_bytes())
    }

    pub fn symbol(&mut self, value: &str) -> &mut Self {
        self.variable(0xA3, value.as_bytes())
    }

    /// An array of the broker's own, short symbols.
    pub fn symbols(&mut self, symbols: &[&str]) -> &mut Self {
        self.compound(0xF0, |array| {
            array.out.push(0xA3);
            symbols.iter().for_each(|symbol| _ = array.fixed(symbol.len() as u8, symbol.as_bytes()));
        })
    }

    #[inline]
    pub fn list(&mut self, items: impl FnOnce(&mut Encoder<'_>)) -> &mut Self {
        self.compound(0xD0, items)
    }

    /// Takes keys and values in turn.
    pub fn map(&mut self, entries: impl FnOnce(&mut Encoder<'_>)) -> &mut Self {
        self.compound(0xD1, entries)
    }

    /// Describes the value that comes next.
    #[inline]
    pub fn described(&mut self, descriptor: u64) -> &mut Self {
        self.out.push(0);
        Encoder::new(self.out).ulong(descriptor);
        self
    }

    #[inline]
    pub fn composite(&mut self, descriptor: u64, fields: impl FnOnce(&mut Encoder<'_>)) -> &mut Self {
        self.described(descriptor).list(fields)
    }
}
