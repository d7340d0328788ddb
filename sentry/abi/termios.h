/* Linux's structs for terminals. The flags and the ioctl numbers come from the kernel's own headers. */
#pragma once

#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <stdint.h>

enum { ABI_CONTROL_CHARACTERS = 19, ABI_TERMIO_CHARACTERS = 8 };

struct abi_termios {
	uint32_t input, output, control, local;
	uint8_t discipline;
	uint8_t characters[ABI_CONTROL_CHARACTERS];
};
_Static_assert(sizeof(struct abi_termios) == 36, "termios");

struct abi_termios2 {
	struct abi_termios modes;
	uint32_t input_speed, output_speed;
};
_Static_assert(sizeof(struct abi_termios2) == 44, "termios2");

/* System V's older form, with the low half of each flag word. */
struct abi_termio {
	uint16_t input, output, control, local;
	uint8_t discipline;
	uint8_t characters[ABI_TERMIO_CHARACTERS];
	uint8_t padding;
};
_Static_assert(sizeof(struct abi_termio) == 18, "termio");

struct abi_winsize {
	uint16_t rows, columns, width_pixels, height_pixels;
};
_Static_assert(sizeof(struct abi_winsize) == 8, "winsize");
