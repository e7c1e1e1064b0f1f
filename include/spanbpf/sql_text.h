/* SPDX-License-Identifier: MIT */
/*
 * Takes the literals and comments out of an SQL statement, one byte at a time, so that BPF can run
 * it in a loop. Each literal becomes "?". Where a quote could be read in two ways, the text ends.
 */
#ifndef SPANBPF_SQL_TEXT_H
#define SPANBPF_SQL_TEXT_H

#include <spanbpf/probe_names.h>

#define SQL_INLINE static inline __attribute__((always_inline))

enum sql_place {
	SQL_CODE,
	SQL_NUMBER,
	SQL_STRING,
	SQL_ESCAPE_STRING, /* E'...', in which a backslash escapes */
	SQL_QUOTED_NAME,
	SQL_LINE_COMMENT,
	SQL_BLOCK_COMMENT,
	SQL_DOLLAR_TAG,
	SQL_DOLLAR_BODY,
};

/* Zero all but the statement before the first step. */
struct sql_reader {
	uint32_t place, length, nesting;
	uint32_t tag, closing_tag; /* hashes; the second is 0 unless a tag may be under way */
	uint32_t word_bytes;	   /* of the word that the text ends in */
	uint32_t skips_next, owes_blank, was_cut;
	char text[FIELD_TEXT_BYTES];
	unsigned char statement[STATEMENT_BYTES + 2];
};

SQL_INLINE int sql_is_digit(unsigned char byte)
{
	return (unsigned char)(byte - '0') < 10;
}

SQL_INLINE int sql_is_in_word(unsigned char byte)
{
	return sql_is_digit(byte) || (unsigned char)((byte | 0x20) - 'a') < 26 || byte == '_' ||
	       byte >= 0x80;
}

SQL_INLINE void sql_append(struct sql_reader *reader, unsigned char byte)
{
	if (reader->length >= FIELD_TEXT_BYTES - 1)
		reader->was_cut = 1;
	else
		reader->text[reader->length++ % FIELD_TEXT_BYTES] = (char)byte;
}

SQL_INLINE void sql_put(struct sql_reader *reader, unsigned char byte)
{
	if (reader->owes_blank && reader->length)
		sql_append(reader, ' ');
	reader->owes_blank = 0;
	sql_append(reader, byte);
}

SQL_INLINE char sql_last(const struct sql_reader *reader)
{
	return reader->text[(reader->length - 1) % FIELD_TEXT_BYTES];
}

/* A letter that touches the quote, as in E'' or X'', is part of the literal. */
SQL_INLINE void sql_begin_string(struct sql_reader *reader)
{
	int has_prefix = reader->word_bytes == 1;

	reader->place =
		has_prefix && (sql_last(reader) | 0x20) == 'e' ? SQL_ESCAPE_STRING : SQL_STRING;
	reader->length -= has_prefix;
	sql_put(reader, '?');
}

/* A minus that touches a number is its sign, unless it touches an operand too. */
SQL_INLINE int sql_starts_number(const struct sql_reader *reader, unsigned char byte,
				 unsigned char next)
{
	int follows_operand =
		!reader->owes_blank && (sql_last(reader) == ')' || sql_last(reader) == '?');

	if (reader->word_bytes)
		return 0;
	if (byte == '-')
		return !follows_operand && (sql_is_digit(next) || next == '.');
	return sql_is_digit(byte) || (sql_is_digit(next) && (byte == '.' || byte == '$'));
}

SQL_INLINE void sql_step_in_code(struct sql_reader *reader, unsigned char byte, unsigned char next)
{
	uint32_t word_bytes = 0;

	if (byte <= ' ') {
		reader->owes_blank = 1;
	} else if ((byte == '-' && next == '-') || (byte == '/' && next == '*')) {
		reader->place = byte == '-' ? SQL_LINE_COMMENT : SQL_BLOCK_COMMENT;
		reader->nesting = reader->skips_next = reader->owes_blank = 1;
	} else if (byte == '\'') {
		sql_begin_string(reader);
	} else if (sql_starts_number(reader, byte, next)) {
		reader->place = SQL_NUMBER;
		sql_put(reader, '?');
	} else if (byte == '$' && !reader->word_bytes) {
		reader->place = SQL_DOLLAR_TAG;
		reader->tag = 1;
		sql_put(reader, '?');
	} else {
		reader->place = byte == '"' ? SQL_QUOTED_NAME : SQL_CODE;
		word_bytes = sql_is_in_word(byte) || byte == '$' ? reader->word_bytes + 1 : 0;
		sql_put(reader, byte);
	}
	reader->word_bytes = word_bytes;
}

/* Returns false if it is not known where the string ends. */
SQL_INLINE int sql_step_in_string(struct sql_reader *reader, unsigned char byte, unsigned char next)
{
	if (byte == '\\' && reader->place == SQL_STRING)
		return next != '\'';
	if (byte == '\\' || (byte == '\'' && next == '\''))
		reader->skips_next = 1;
	else if (byte == '\'')
		reader->place = SQL_CODE;
	return 1;
}

SQL_INLINE void sql_step_in_dollars(struct sql_reader *reader, unsigned char byte)
{
	if (reader->place == SQL_DOLLAR_TAG && byte == '$') {
		reader->place = SQL_DOLLAR_BODY;
		reader->closing_tag = 0;
	} else if (reader->place == SQL_DOLLAR_TAG) {
		reader->tag = reader->tag * 131 + byte;
	} else if (byte != '$') {
		reader->closing_tag = reader->closing_tag ? reader->closing_tag * 131 + byte : 0;
	} else {
		reader->place = reader->closing_tag == reader->tag ? SQL_CODE : SQL_DOLLAR_BODY;
		reader->closing_tag = 1;
	}
}

SQL_INLINE void sql_step_in_comment(struct sql_reader *reader, unsigned char byte,
				    unsigned char next)
{
	if (reader->place == SQL_LINE_COMMENT) {
		reader->place = byte == '\n' || byte == '\r' ? SQL_CODE : SQL_LINE_COMMENT;
	} else if ((byte == '/' && next == '*') || (byte == '*' && next == '/')) {
		reader->skips_next = 1;
		reader->nesting += byte == '/' ? 1 : -1U;
		reader->place = reader->nesting ? SQL_BLOCK_COMMENT : SQL_CODE;
	}
}

/* Reads the byte at `offset`. Returns false once the text is complete. */
SQL_INLINE int sql_step(struct sql_reader *reader, uint32_t offset)
{
	unsigned char byte = reader->statement[offset % STATEMENT_BYTES];
	unsigned char next = reader->statement[offset % STATEMENT_BYTES + 1];

	if (!byte || reader->was_cut)
		return 0;
	if (reader->skips_next) {
		reader->skips_next = 0;
		return 1;
	}
	if (reader->place == SQL_NUMBER && (sql_is_in_word(byte) || byte == '.')) {
		reader->skips_next = (byte | 0x20) == 'e' && (next == '-' || next == '+');
	} else if (reader->place <= SQL_NUMBER) {
		reader->place = SQL_CODE;
		sql_step_in_code(reader, byte, next);
	} else if (reader->place <= SQL_ESCAPE_STRING) {
		return sql_step_in_string(reader, byte, next);
	} else if (reader->place == SQL_QUOTED_NAME) {
		reader->place = byte == '"' ? SQL_CODE : SQL_QUOTED_NAME;
		sql_append(reader, byte);
	} else if (reader->place <= SQL_BLOCK_COMMENT) {
		sql_step_in_comment(reader, byte, next);
	} else {
		sql_step_in_dollars(reader, byte);
	}
	return 1;
}

/* Drops a final semicolon, and ends the text with a NUL. */
SQL_INLINE void sql_finish(struct sql_reader *reader)
{
	reader->length -= reader->length && sql_last(reader) == ';';
	reader->length -= reader->length && sql_last(reader) == ' ';
	reader->text[reader->length % FIELD_TEXT_BYTES] = '\0';
}

#endif
