use std::ops::Range;

use fastrand::Rng;

use crate::block_index::BlockIndexBuilder;
use crate::error::Result;
use crate::*;

const NOTES: SectionName = *b"notes   ";

fn key(number: u32) -> Vec<u8> {
    format!("granary/{:06}/rice", number * 2).into_bytes()
}

fn value(number: u32) -> Vec<u8> {
    let harvest = r#"{"grain":"red rice","village":"Jatiluwih","season":"dry","sacks":"#;
    let sacks = number.to_string().repeat(number as usize % 90);
    match number % 9 {
        0 => sacks.into_bytes(),
        _ => format!("{harvest}{sacks}}}").into_bytes(),
    }
}

fn row<'a>(number: u32, key: &'a [u8], value: &'a [u8]) -> Row<'a> {
    Row {
        key,
        lsn: u64::from(number).wrapping_mul(0x9E37_79B9_7F4A_7C15),
        time_micros: (number % 7).into(),
        flags: number as u8,
        value,
    }
}

fn table_with(values: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    let mut writer = TableWriter::new(Vec::new());
    for (number, value) in (0..).zip(values) {
        assert_eq!(
            writer.add(row(number, &key(number), &value)).unwrap(),
            number
        );
    }
    writer.finish(&[(NOTES, b"attached".to_vec())]).unwrap().0
}

fn table_of(rows: u32) -> Vec<u8> {
    table_with((0..rows).map(value))
}

/// The same rows in format 1, five to a block, and every other block compressed.
fn format_1_table_of(rows: u32) -> Vec<u8> {
    let (mut file, mut index) = (Vec::new(), BlockIndexBuilder::default());
    for first in (0..rows).step_by(5) {
        let (mut plain, end) = (Vec::new(), rows.min(first + 5));
        for number in first..end {
            let (key, value) = (key(number), value(number));
            let (row, shared) = (
                row(number, &key, &value),
                if number == first { 0 } else { 8 },
            );
            varint::put(&mut plain, shared as u64);
            varint::put_bytes(&mut plain, &key[shared..]);
            varint::put(&mut plain, row.lsn);
            varint::put(&mut plain, row.time_micros);
            plain.push(row.flags);
            varint::put_bytes(&mut plain, &value);
        }
        let mut block = vec![first as u8 % 2];
        if first % 2 == 1 {
            varint::put(&mut block, plain.len() as u64);
            plain = lz4_flex::block::compress(&plain);
        }
        block.extend(plain);
        block.extend(crc32fast::hash(&block).to_le_bytes());
        file.extend(block);
        index.add(&key(end - 1), None, file.len() as u64, end);
    }
    let hashes = Vec::from_iter((0..rows).map(|number| KeyHash::of(&key(number))));
    let hash_bytes = hashes.iter().flat_map(|hash| hash.0.to_le_bytes());
    let sections = [
        (footer::BLOCK_INDEX, index.finish().0),
        (footer::BLOOM, bloom::build(&hashes)),
        (footer::KEY_HASHES, hash_bytes.collect()),
        (NOTES, b"attached".to_vec()),
    ];
    let places = sections.map(|(name, bytes)| {
        let offset = file.len() as u64;
        file.extend([&bytes[..], &section::checksums(&bytes)].concat());
        (name, offset, bytes.len() as u64)
    });
    file.extend(footer::encode(&places));
    let version_at = file.len() - 12;
    file[version_at] = 1;
    file
}

/// Each row's key and value, by a cursor.
fn walk(table: &Table) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
    let (mut cursor, mut found) = (Cursor::new(table), Vec::new());
    cursor.go_to(0)?;
    while cursor.head().is_some() {
        let row = cursor.unpack()?;
        found.push((row.key.to_vec(), row.value.to_vec()));
        cursor.advance()?;
    }
    Ok(found)
}

/// Everything that a table says.
fn contents(file: Vec<u8>) -> Result<Vec<Vec<u8>>> {
    let table = Table::open(file.into())?;
    let mut found = Vec::new();
    for block in 0..table.blocks()? {
        let rows = table.block(block)?.rows;
        found.extend(rows.iter().map(|row| format!("{row:?}").into_bytes()));
    }
    for section in table.sections() {
        found.push(section.read_all()?.to_vec());
    }
    Ok(found)
}

fn dictionary_section(table: &Table) -> Option<Range<usize>> {
    let section = (table.sections()).find(|section| section.name() == footer::DICTIONARIES)?;
    Some(section.offset() as usize..section.offset() as usize + section.len_bytes())
}

fn random_bytes(rng: &mut Rng, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    rng.fill(&mut bytes);
    bytes
}

/// Values that are made of a few random words, which the `seed` chooses.
fn prose(seed: u64, words: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut rng = Rng::with_seed(seed);
    let vocabulary = Vec::from_iter((0..200).map(|_| random_bytes(&mut rng, 20)));
    std::iter::repeat_with(move || {
        Vec::from_iter((0..words).map(|_| &vocabulary[rng.usize(..200)][..])).concat()
    })
}

#[test]
fn every_row_is_found_by_key_and_by_number_in_both_formats() {
    for (version, file) in [(1, format_1_table_of(2000)), (2, table_of(2000))] {
        let table = Table::open(file.into()).unwrap();
        assert_eq!((table.format_version(), table.rows()), (version, 2000));
        let (mut by_key, mut by_number) = (Cursor::new(&table), Cursor::new(&table));
        for number in (0..2000).chain((0..2000).rev()).chain((0..2000).step_by(3)) {
            let (key, value) = (key(number), value(number));
            let row = row(number, &key, &value);
            by_key.seek(&key).unwrap();
            assert_eq!((by_key.number(), by_key.head()), (number, Some(row.head())));
            assert_eq!(by_key.unpack().unwrap(), row);
            assert_eq!(by_key.take_row(), [&key[..], &value].concat());
            by_number.go_to(number).unwrap();
            assert_eq!(by_number.unpack().unwrap(), row);
            by_key.seek(&[&key[..], b"+"].concat()).unwrap();
            assert_eq!(by_key.number(), number + 1);
            assert_eq!(table.key_hash(number).unwrap(), KeyHash::of(&key));
            assert!(table.may_hold(KeyHash::of(&key)).unwrap());
        }
        by_number.go_to(2000).unwrap();
        assert!(by_number.head().is_none() && by_number.unpack().is_err());
        assert_eq!(table.section(NOTES).unwrap().read(2..5).unwrap(), b"tac");
    }
}

#[test]
fn a_head_is_read_without_its_value() {
    let secret = random_bytes(&mut Rng::with_seed(1), 100);
    let mut file = table_with([secret.clone(), b"next".to_vec()]);
    let at = file.windows(100).position(|bytes| bytes == secret).unwrap();
    file[at] ^= 1;
    let table = Table::open(file.into()).unwrap();
    let mut cursor = Cursor::new(&table);
    cursor.seek(&key(0)).unwrap();
    assert_eq!(cursor.head().unwrap().value_bytes, 100);
    assert!(cursor.unpack().is_err());
    cursor.go_to(1).unwrap();
    assert_eq!(cursor.unpack().unwrap().value, b"next");
}

#[test]
fn few_rows_lie_across_two_pages_and_padding_takes_little_room() {
    let rng = &mut Rng::with_seed(2);
    let values = (0..2000).map(|_| {
        let length = rng.usize(300..500);
        random_bytes(rng, length)
    });
    let table = Table::open(table_with(values).into()).unwrap();
    let handles = (0..table.blocks().unwrap()).map(|block| table.handle(block).unwrap());
    let across = handles.filter(|block| block.bytes.start / 4096 != (block.bytes.end - 1) / 4096);
    assert!(across.map(|block| block.rows.len()).sum::<usize>() < 20);
    assert!(table.len_bytes() < 2000 * 480, "{}", table.len_bytes());
}

#[test]
fn tiny_random_and_huge_values_come_back_and_get_no_dictionary() {
    let rng = &mut Rng::with_seed(3);
    let cases = [
        (vec![], 200),
        (vec![value(1)], 500),
        (
            Vec::from_iter((0..3000).map(|_| random_bytes(rng, 500))),
            1_800_000,
        ),
        (
            vec![random_bytes(rng, 2 << 20), vec![7; 2 << 20]],
            2_110_000,
        ),
    ];
    for (values, file_bytes_max) in cases {
        let table = Table::open(table_with(values.clone()).into()).unwrap();
        assert!(
            walk(&table)
                .unwrap()
                .into_iter()
                .map(|(_, value)| value)
                .eq(values)
        );
        assert_eq!(dictionary_section(&table), None);
        assert!(
            table.len_bytes() <= file_bytes_max + 50,
            "{}",
            table.len_bytes()
        );
    }
}

#[test]
fn rows_of_another_kind_get_another_dictionary() {
    let values = Vec::from_iter(
        [1, 2]
            .into_iter()
            .flat_map(|seed| prose(seed, 20).take(10_000)),
    );
    let table = Table::open(table_with(values.clone()).into()).unwrap();
    assert!(
        walk(&table)
            .unwrap()
            .into_iter()
            .map(|(_, value)| value)
            .eq(values)
    );
    assert!(table.dictionaries().get(2).is_some() && table.dictionaries().get(3).is_none());
    assert!(table.len_bytes() < 20_000 * 160, "{}", table.len_bytes());
}

#[test]
fn an_older_dictionary_is_taken_over_only_where_it_suits_and_copied_values_come_back() {
    let values = |seed, skipped| Vec::from_iter(prose(seed, 20).skip(skipped).take(4_000));
    let open = |values| Table::open(table_with(values).into()).unwrap();
    let (first, alike, unlike) = (open(values(1, 0)), open(values(1, 50)), open(values(2, 0)));
    assert_ne!(first.dictionary(), alike.dictionary());
    for (source, suits) in [(&alike, true), (&unlike, false)] {
        let mut writer = TableWriter::new(Vec::new());
        writer.inherit(first.dictionary().unwrap());
        let mut cursor = Cursor::new(source);
        for number in 0..source.rows() {
            cursor.go_to(number).unwrap();
            // The rows that choose the dictionary offer none, and the later ones have another.
            if number > 3_000 {
                let copied = writer.copy(cursor.head().unwrap(), cursor.stored().unwrap());
                if copied.unwrap().is_some() {
                    assert!(!suits);
                    continue;
                }
            }
            writer.add(cursor.unpack().unwrap()).unwrap();
        }
        let copy = Table::open(writer.finish(&[]).unwrap().0.into()).unwrap();
        assert_eq!(copy.dictionary() == first.dictionary(), suits);
        assert_eq!(walk(&copy).unwrap(), walk(source).unwrap());
    }
}

#[test]
fn values_are_copied_without_unpacking_unless_they_are_corrupt() {
    let file = table_with(Vec::from_iter(prose(1, 20).take(10_000)));
    let source = Table::open(file.clone().into()).unwrap();
    let (mut writer, mut cursor) = (TableWriter::new(Vec::new()), Cursor::new(&source));
    let mut copies = 0;
    for number in 0..source.rows() {
        cursor.go_to(number).unwrap();
        match (writer.copy(cursor.head().unwrap(), cursor.stored().unwrap())).unwrap() {
            Some(copied) => copies += u32::from(copied == number),
            None => _ = writer.add(cursor.unpack().unwrap()).unwrap(),
        }
    }
    assert!(copies > 0);
    let copy = Table::open(writer.finish(&[]).unwrap().0.into()).unwrap();
    assert_eq!(walk(&copy).unwrap(), walk(&source).unwrap());

    let mut changed = file;
    let value = cursor.stored().unwrap().value;
    changed[value.as_ptr().addr() - source.view(true).as_ptr().addr()] ^= 1;
    let changed = Table::open(changed.into()).unwrap();
    let mut cursor = Cursor::new(&changed);
    cursor.go_to(changed.rows() - 1).unwrap();
    assert!(cursor.stored().is_none() && cursor.unpack().is_err());
}

#[test]
fn either_copy_of_a_dictionary_is_enough() {
    let file = table_of(500);
    let sound = Table::open(file.clone().into()).unwrap();
    for at in [20, dictionary_section(&sound).unwrap().start + 20] {
        let mut changed = file.clone();
        changed[at] ^= 1;
        assert_eq!(
            walk(&Table::open(changed.clone().into()).unwrap()),
            walk(&sound)
        );
        assert!(contents(changed).is_err());
    }
}

#[test]
fn a_rescue_finds_every_intact_block_and_tells_of_each_gap() {
    for file in [format_1_table_of(500), table_of(500)] {
        let table = Table::open(file.clone().into()).unwrap();
        let rescued = |file: Vec<u8>| {
            let keys = |block: Block| Vec::from_iter(block.rows.iter().map(|row| row.key.to_vec()));
            Vec::from_iter(rescue::blocks(&file.into()).map(|block| block.ok().map(keys)))
        };
        let handles = (0..table.blocks().unwrap()).map(|block| table.handle(block).unwrap());
        let mut expected = Vec::from_iter(handles.map(|block| Some(block.rows.map(key).collect())));
        let mut cut = file[..file.len() - 30].to_vec();
        assert_eq!(rescued(cut.clone()), expected);
        cut[table.handle(3).unwrap().bytes].fill(0);
        expected[3] = None;
        assert_eq!(rescued(cut), expected);
    }
}

/// LZ4 wants five literals after the last match, and that to begin twelve bytes before the end.
fn check_end_of_block(mut block: &[u8]) {
    let mut last_match_bytes = None;
    loop {
        let token = *block.split_off_first().unwrap();
        let literals = lz4::take_length(&mut block, token >> 4).unwrap();
        if literals == block.len() {
            assert!(last_match_bytes.is_none_or(|bytes| literals >= 5 && bytes + literals >= 12));
            return;
        }
        block = &block[literals + 2..];
        let extra_bytes = lz4::take_length(&mut block, token & 15).unwrap();
        last_match_bytes = Some(lz4::MATCH_BYTES_MIN + extra_bytes);
    }
}

#[test]
fn the_codec_agrees_with_lz4_flex_in_both_directions() {
    let rng = &mut Rng::with_seed(4);
    for round in 0..300 {
        let mut text = |bytes_max: usize| {
            let (length, letters) = (rng.usize(..=bytes_max), rng.u8(1..6));
            Vec::from_iter((0..length).map(|_| b'a' + rng.u8(..letters)))
        };
        let dictionary = text([0, 40, lz4::DICTIONARY_BYTES_MAX][round % 3]);
        let mut encoder = lz4::Encoder::new(&dictionary);
        for bytes_max in [30, 600, 20, 40_000] {
            let (key, value, mut packed) = (text(30), text(bytes_max), Vec::new());
            let history = [&dictionary[..], &key].concat();
            encoder.compress(&key, &value, &mut packed);
            let theirs = lz4_flex::block::decompress_with_dict(&packed, value.len(), &history);
            assert_eq!(theirs.unwrap(), value);
            check_end_of_block(&packed);
            for packed in [
                packed,
                lz4_flex::block::compress_with_dict(&value, &history),
            ] {
                let mut row = key.clone();
                lz4::decompress(&packed, &dictionary, value.len(), &mut row).unwrap();
                assert_eq!(row, [&key[..], &value].concat());
            }
        }
    }
}

#[test]
fn any_bytes_decompress_as_lz4_flex_has_it_or_are_refused() {
    let (rng, mut accepted) = (&mut Rng::with_seed(5), 0);
    for _ in 0..200_000 {
        let input = Vec::from_iter(
            (0..rng.usize(..12)).map(|_| rng.u8(..) & [0, 0x1F, 0xFF][rng.usize(..3)]),
        );
        let (length, mut row) = (rng.usize(..30), b"key".to_vec());
        if lz4::decompress(&input, b"dictionary", length, &mut row).is_some() {
            let theirs = lz4_flex::block::decompress_with_dict(&input, length, b"dictionarykey");
            assert_eq!(theirs.unwrap(), row[3..]);
            accepted += 1;
        }
    }
    assert!(accepted > 100, "{accepted}");
}

#[test]
fn the_filter_passes_under_one_absent_key_in_a_hundred() {
    let table = Table::open(table_of(5000).into()).unwrap();
    let passed = (5000..55_000)
        .filter(|number| table.may_hold(KeyHash::of(&key(*number))).unwrap())
        .count();
    assert!(passed < 500, "{passed}");
}

#[test]
fn rows_out_of_order_are_refused() {
    let mut writer = TableWriter::new(Vec::new());
    let row = |key, lsn| Row {
        key,
        lsn,
        time_micros: 0,
        flags: 0,
        value: b"",
    };
    writer.add(row(b"b", 5)).unwrap();
    writer.add(row(b"b", 4)).unwrap();
    assert!(writer.add(row(b"b", 4)).is_err());
    assert!(writer.add(row(b"a", 1)).is_err());
}

#[test]
fn a_changed_byte_or_a_cut_gives_an_error_or_the_right_answer() {
    for file in [format_1_table_of(20), table_of(150)] {
        let (sound, expected) = (
            Table::open(file.clone().into()).unwrap(),
            contents(file.clone()),
        );
        assert_eq!(
            dictionary_section(&sound).is_some(),
            sound.format_version() == 2
        );
        let rows = walk(&sound).unwrap();
        for at in 0..file.len() {
            let mut changed = file.clone();
            changed[at] ^= 0x10;
            if let Ok(found) = Table::open(changed.clone().into()).and_then(|table| walk(&table)) {
                assert_eq!(found, rows);
            }
            if let found @ Ok(_) = contents(changed) {
                let only = "only padding may change unnoticed";
                assert_eq!((file[at], &found), (0, &expected), "{only}");
            }
            assert!(contents(file[..at].to_vec()).is_err());
        }
    }
}

#[test]
fn a_newer_version_is_refused() {
    let mut file = table_of(1);
    let at = file.len() - 12;
    file[at] = 3;
    assert_eq!(
        Table::open(file.into()).unwrap_err(),
        Error::UnknownVersion(3)
    );
}

#[test]
fn a_block_is_found_however_badly_its_place_is_guessed() {
    let spreads: [fn(u64) -> [u64; 2]; 4] = [
        |number| [number << 52, 0],
        |number| [number.pow(6), 0],
        |number| [u64::MAX - (1000 - number).pow(6), 0],
        |number| [number / 400, number],
    ];
    for (spread, rows) in spreads.into_iter().flat_map(|s| [(s, 1), (s, 1000)]) {
        let key = |number| spread(number).map(u64::to_be_bytes).concat();
        let mut writer = TableWriter::new(Vec::new());
        for number in (1..=rows).step_by(2) {
            // Blocks of many rows first, and then of one each.
            let value = vec![0; if number < 700 { 50 } else { 5000 }];
            let row = Row {
                key: &key(number),
                lsn: 1,
                time_micros: 0,
                flags: 0,
                value: &value,
            };
            writer.add(row).unwrap();
        }
        let table = Table::open(writer.finish(&[]).unwrap().0.into()).unwrap();
        let handles = (0..table.blocks().unwrap()).map(|block| table.handle(block).unwrap());
        let handles = Vec::from_iter(handles);
        for number in 0..=1000 {
            let (key, row) = (key(number), number as u32);
            assert_eq!(
                table.block_of_key(&key).unwrap(),
                handles.partition_point(|handle| *handle.separator < *key)
            );
            assert_eq!(
                table.block_of_row(row).unwrap(),
                handles.partition_point(|handle| handle.rows.end <= row)
            );
        }
    }
}
