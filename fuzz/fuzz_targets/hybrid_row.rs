#![no_main]

lumbung_fuzz::target!(hybrid_row);
