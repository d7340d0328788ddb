#include "sentry/mm/trampoline.h"

#include "base/buf.h"
#include "base/checked.h"
#include "platform/x86_64.h"

enum { OPCODE_JUMP = 0xe9, OPCODE_SHORT_JUMP = 0xeb, OPCODE_BREAKPOINT = 0xcc, REX_W = 0x48 };

/* Each raises #UD in 64-bit mode. */
static const uint8_t invalid_opcodes[] = {0x61, 0x60, 0x3f, 0x37, 0x2f, 0x27, 0x1f, 0x1e, 0x17, 0x16,
                                          0x0e, 0x07, 0x06, 0xea, 0xd6, 0xd4, 0xce, 0x9a, 0x82};

static bool is_short_branch(uint8_t opcode)
{
	return (opcode & 0xf0) == 0x70 || opcode == OPCODE_SHORT_JUMP;
}

/* Reads a ModRM operand. False for one that is relative to the instruction's own address. */
static bool skip_operand(struct buf *code)
{
	uint8_t modrm = buf_get_u8(code);
	unsigned mode = modrm >> 6;
	unsigned base = modrm & 7;
	if (mode == 0 && base == 5)
		return false;
	if (mode != 3 && base == 4 && (buf_get_u8(code) & 7) == 5 && mode == 0)
		mode = 2;
	return buf_get_view(code, mode == 1 ? 1 : mode == 2 ? 4 : 0) != NULL;
}

/* The forms that assemblers pad with. */
static bool skip_long_nop(struct buf *code, uint8_t byte)
{
	while (byte == 0x66 || byte == 0x2e)
		byte = buf_get_u8(code);
	return byte == 0x90 || (byte == 0x0f && buf_get_u8(code) == 0x1f && skip_operand(code));
}

/* Reads one instruction, if it is of the few kinds that follow syscalls and mean the same at any address. */
static bool skip_instruction(struct buf *code)
{
	uint8_t opcode = buf_get_u8(code);
	if (is_short_branch(opcode))
		return buf_get_view(code, 1) != NULL;
	if (opcode == 0x66 || opcode == 0x0f || opcode == 0x90)
		return skip_long_nop(code, opcode);
	bool wide = (opcode & 0xf8) == REX_W;
	if ((opcode & 0xf0) == 0x40)
		opcode = buf_get_u8(code);
	switch (opcode) {
	case 0x58 ... 0x5f: /* pop */
	case 0x98:          /* cdqe */
	case 0xc3:          /* ret */
	case OPCODE_BREAKPOINT:
		return true;
	case 0x3d: /* cmp with the accumulator */
		return buf_get_view(code, 4) != NULL;
	case 0xb8 ... 0xbf: /* mov of a constant */
		return buf_get_view(code, wide ? 8 : 4) != NULL;
	case 0x01: /* add */
	case 0x29: /* sub */
	case 0x31: /* xor */
	case 0x39: /* cmp */
	case 0x3b:
	case 0x63: /* movsxd */
	case 0x85: /* test */
	case 0x89: /* mov */
	case 0x8b:
		return skip_operand(code);
	case 0x83: /* arithmetic with a constant */
	case 0x81:
		return skip_operand(code) && buf_get_view(code, opcode == 0x83 ? 1 : 4);
	case 0xf7: /* neg of a register */
		return (buf_get_u8(code) & 0xf8) == 0xd8;
	default:
		return false;
	}
}

bool site_shape_read(const uint8_t *bytes, size_t size, struct site_shape *out)
{
	struct buf code = buf_reading(bytes, MIN(size, SITE_VIEW_SIZE));
	struct site_shape shape = {0};
	if (buf_get_u16(&code) != 0x050f)
		return false;
	while (code.position < JUMP_SIZE) {
		/* A branch grows when it is moved, so only the last instruction may be one. */
		if (shape.last && is_short_branch(bytes[shape.last]))
			return false;
		shape.last = (uint8_t)code.position;
		shape.starts |= (uint8_t)(1U << code.position);
		if (!skip_instruction(&code) || code.error)
			return false;
	}
	shape.moved = (uint8_t)(code.position - SYSCALL_INSTRUCTION_SIZE);
	*out = shape;
	return true;
}

uint64_t trampoline_next_place(uint64_t site, struct site_shape shape, uint64_t from, uint64_t end)
{
	for (uint64_t at = from; (at = align_up(at, TRAMPOLINE_SIZE)) + TRAMPOLINE_SIZE <= end;) {
		int64_t distance = (int64_t)(at - (site + JUMP_SIZE));
		if (distance < INT32_MIN / 8 * 7 ||
		    distance > INT32_MAX / 8 * 7) /* leaves room to jump back */
			return 0;
		uint64_t skip = 0;
		for (unsigned byte = SYSCALL_INSTRUCTION_SIZE; byte < JUMP_SIZE; byte++) {
			unsigned shift = 8 * (byte - 1);
			uint8_t value = (uint8_t)((uint64_t)distance >> shift);
			if ((shape.starts >> byte & 1) &&
			    !memchr(invalid_opcodes, value, sizeof(invalid_opcodes)))
				skip = align_up((uint64_t)distance + 1, UINT64_C(1) << shift) -
				       (uint64_t)distance;
		}
		if (!skip)
			return at;
		at += skip;
	}
	return 0;
}

uint64_t trampoline_arena_candidate(uint64_t site, size_t n)
{
	const uint64_t margin = 4 << 20;
	if (n >= sizeof(invalid_opcodes))
		return 0;
	int64_t distance = (int32_t)((uint32_t)invalid_opcodes[n] << 24);
	return align_down(site + (uint64_t)distance + margin, 1 << 16);
}

static void put_distance(struct buf *code, uint64_t code_address, uint64_t target)
{
	buf_put_u32(code, (uint32_t)(target - (code_address + code->size + sizeof(uint32_t))));
}

void trampoline_write(uint8_t out[TRAMPOLINE_SIZE], uint64_t at, uint64_t site, const uint8_t *original,
                      struct site_shape shape, uint64_t fast_entry)
{
	memset(out, OPCODE_BREAKPOINT, TRAMPOLINE_SIZE);
	struct buf code = buf_over(out, TRAMPOLINE_SIZE);
	buf_put(&code, "\x4c\x8d\x1d", 3); /* lea resume(%rip), %r11 */
	put_distance(&code, at, at + TRAMPOLINE_RESUME);
	buf_put(&code, "\x48\xb9", 2); /* movabs $fast_entry, %rcx */
	buf_put_u64(&code, fast_entry);
	buf_put(&code, "\xff\xe1\x0f\x05", 4); /* jmp *%rcx; syscall */
	INVARIANT(code.size == TRAMPOLINE_RESUME);

	uint64_t after = site + SYSCALL_INSTRUCTION_SIZE + shape.moved;
	const uint8_t *last = original + shape.last;
	bool branches = is_short_branch(*last);
	buf_put(&code, original + SYSCALL_INSTRUCTION_SIZE, shape.moved - (branches ? 2U : 0U));
	if (branches) {
		if (*last != OPCODE_SHORT_JUMP)
			buf_put_u8(&code, 0x0f);
		buf_put_u8(&code, *last == OPCODE_SHORT_JUMP ? OPCODE_JUMP : (uint8_t)(*last + 0x10));
		put_distance(&code, at, after + (uint64_t)(int8_t)last[1]);
	}
	buf_put_u8(&code, OPCODE_JUMP);
	put_distance(&code, at, after);
	INVARIANT(!code.error);
}

void site_write_jump(uint8_t out[JUMP_SIZE], uint64_t site, uint64_t trampoline)
{
	struct buf code = buf_over(out, JUMP_SIZE);
	buf_put_u8(&code, OPCODE_JUMP);
	put_distance(&code, site, trampoline);
}
