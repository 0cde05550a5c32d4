#![no_main]

lumbung_fuzz::target!(rntbd);
