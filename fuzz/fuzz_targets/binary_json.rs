#![no_main]

lumbung_fuzz::target!(binary_json);
