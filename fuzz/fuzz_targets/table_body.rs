#![no_main]

lumbung_fuzz::target!(table_body);
