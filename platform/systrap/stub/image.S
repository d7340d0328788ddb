/* The built stub, as bytes for the Sentry to execute from memory. */
	.section .rodata
	.globl stub_image_start, stub_image_end
stub_image_start:
	.incbin "glacis-stub"
stub_image_end:

	.section .note.GNU-stack, "", @progbits
