#include "tests/fuzz/platform/memory.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checked.h"

/* A write that needs more pages faults, as does a read that is longer, so that no input takes long. */
enum { PAGES_MAX = 256, COPY_MAX = 1 << 20 };

/* The keys are addresses. This is the guest's memory, so none of it counts against the kernel's limit. */
struct area {
	struct tree_node node;
	uint64_t end;
	int protection;
	bool shared;
	struct host_file *file;
	uint64_t offset;
};

struct page {
	struct tree_node node;
	uint8_t bytes[PAGE_BYTES];
};

static void *insert_copy(struct tree *tree, const void *item, size_t size, uint64_t key)
{
	struct tree_node *copy = malloc(size);
	INVARIANT(copy);
	memcpy(copy, item, size);
	*copy = (struct tree_node){0};
	tree_insert(tree, copy, key);
	return copy;
}

static struct area *add_area(struct memory *memory, const struct area *model, uint64_t start)
{
	if (model->file)
		host_file_get(model->file);
	return insert_copy(&memory->areas, model, sizeof(*model), start);
}

static struct area *area_at(const struct memory *memory, uint64_t address)
{
	struct area *area = tree_item(tree_at_most(&memory->areas, address), struct area, node);
	return area && address < area->end ? area : NULL;
}

static void split_at(struct memory *memory, uint64_t address)
{
	struct area *area = area_at(memory, address);
	if (!area || area->node.key == address)
		return;
	add_area(memory, area, address)->offset += address - area->node.key;
	area->end = address;
}

static struct tree_node *first_in(const struct tree *tree, uint64_t start, uint64_t end)
{
	struct tree_node *node = tree_at_least(tree, start);
	return node && node->key < end ? node : NULL;
}

static void drop_pages(struct tree *pages, uint64_t start, uint64_t end)
{
	for (struct tree_node *page; (page = first_in(pages, start, end)); free(page))
		tree_remove(pages, page);
}

static void move_pages(struct tree *to, struct tree *from, uint64_t start, uint64_t end, uint64_t shift)
{
	for (struct tree_node *page; (page = first_in(from, start, end));) {
		tree_remove(from, page);
		tree_insert(to, page, page->key + shift);
	}
}

static void unmap(struct memory *memory, uint64_t start, uint64_t end)
{
	split_at(memory, start);
	split_at(memory, end);
	for (struct tree_node *node; (node = first_in(&memory->areas, start, end)); free(node)) {
		tree_remove(&memory->areas, node);
		host_file_put(container_of(node, struct area, node)->file);
	}
	drop_pages(&memory->pages, start, end);
}

void memory_clear(struct memory *memory)
{
	unmap(memory, 0, UINT64_MAX);
}

void memory_copy(struct memory *to, const struct memory *from)
{
	for (struct tree_node *node = tree_first(&from->areas); node; node = tree_next(node))
		add_area(to, container_of(node, struct area, node), node->key);
	for (struct tree_node *node = tree_first(&from->pages); node; node = tree_next(node))
		insert_copy(&to->pages, node, sizeof(struct page), node->key);
}

static off_t offset_of(const struct area *area, uint64_t address)
{
	return (off_t)(area->offset + (address - area->node.key));
}

/* False beyond the end of the file. */
static bool load_page(const struct area *area, uint64_t address, struct page *out)
{
	memset(out->bytes, 0, PAGE_BYTES);
	return !area->file || pread(area->file->fd, out->bytes, PAGE_BYTES, offset_of(area, address)) > 0;
}

static bool write_through(const struct area *area, uint64_t address, const void *bytes, size_t size)
{
	struct stat status;
	off_t at = offset_of(area, address);
	if (at < 0 || fstat(area->file->fd, &status) < 0 || at - at % (off_t)PAGE_BYTES >= status.st_size)
		return false;
	size = MIN(size, (size_t)MAX(status.st_size - at, 0));
	return pwrite(area->file->fd, bytes, size, at) >= 0;
}

static bool copy_in_page(struct memory *memory, uint64_t address, void *local, size_t size, int access)
{
	const struct area *area = area_at(memory, address);
	if (!area || !(area->protection & access))
		return false;
	if (access == PROT_WRITE && area->shared && area->file)
		return write_through(area, address, local, size);

	uint64_t start = align_down(address, PAGE_BYTES);
	struct page loaded;
	struct page *page = tree_item(tree_find(&memory->pages, start), struct page, node);
	if (!page && !load_page(area, start, &loaded))
		return false;
	if (access == PROT_READ) {
		memcpy(local, (page ?: &loaded)->bytes + (address - start), size);
		return true;
	}
	if (!page && memory->pages.count >= PAGES_MAX)
		return false;
	page = page ?: insert_copy(&memory->pages, &loaded, sizeof(loaded), start);
	memcpy(page->bytes + (address - start), local, size);
	return true;
}

static size_t copy(struct memory *memory, uint64_t guest, uint8_t *local, size_t size, int access)
{
	size_t done = 0;
	while (done < MIN(size, COPY_MAX)) {
		size_t part = MIN(size - done, PAGE_BYTES - (guest + done) % PAGE_BYTES);
		if (!copy_in_page(memory, guest + done, local + done, part, access))
			break;
		done += part;
	}
	return done;
}

size_t memory_read(struct memory *memory, uint64_t from, void *to, size_t size)
{
	return copy(memory, from, to, size, PROT_READ);
}

size_t memory_write(struct memory *memory, uint64_t to, const void *from, size_t size)
{
	return copy(memory, to, (uint8_t *)from, size, PROT_WRITE);
}

static void protect(struct memory *memory, uint64_t start, uint64_t end, int protection)
{
	split_at(memory, start);
	split_at(memory, end);
	for (struct tree_node *node; (node = first_in(&memory->areas, start, end)); start = node->key + 1)
		container_of(node, struct area, node)->protection = protection;
}

static int remap(struct memory *memory, uint64_t start, const struct order *order)
{
	const struct area *source = area_at(memory, start);
	if (!source)
		return -EFAULT;
	uint64_t to = order->new_address.raw;
	struct area moved = *source;
	moved.offset = (uint64_t)offset_of(source, start);
	moved.end = to + order->new_length;
	auto_host_file struct host_file *held = moved.file ? host_file_get(moved.file) : NULL;

	struct tree pages = {0};
	move_pages(&pages, &memory->pages, start, start + MIN(order->length, order->new_length), to - start);
	if (!(order->flags & MREMAP_DONTUNMAP))
		unmap(memory, start, start + order->length);
	unmap(memory, to, moved.end);
	add_area(memory, &moved, to);
	move_pages(&memory->pages, &pages, 0, UINT64_MAX, 0);
	return 0;
}

static void check_range(uint64_t start, uint64_t length)
{
	INVARIANT(start % PAGE_BYTES == 0 && length % PAGE_BYTES == 0);
	INVARIANT(start <= GUEST_ADDRESS_END && length <= GUEST_ADDRESS_END - start);
}

/* As a stub that lies would, it agrees to advice that Linux refuses. */
static int advise(struct memory *memory, uint64_t start, uint64_t end, int advice)
{
	if (advice == MADV_DONTNEED)
		drop_pages(&memory->pages, start, end);
	return 0;
}

int memory_obey(struct memory *memory, const struct order *order)
{
	uint64_t start = order->address.raw;
	uint64_t end = start + order->length;
	/* A real stub lives above this range, so no order may reach beyond it. */
	check_range(start, order->length);
	switch (order->kind) {
	case ORDER_MAP:
		unmap(memory, start, end);
		add_area(memory,
		         &(struct area){.end = end,
		                        .protection = order->protection,
		                        .shared = order->flags & MAP_SHARED,
		                        .file = order->file,
		                        .offset = order->offset},
		         start);
		return 0;
	case ORDER_UNMAP:
		unmap(memory, start, end);
		return 0;
	case ORDER_PROTECT:
		protect(memory, start, end, order->protection);
		return 0;
	case ORDER_REMAP:
		check_range(order->new_address.raw, order->new_length);
		return remap(memory, start, order);
	case ORDER_ADVISE:
		return advise(memory, start, end, order->flags);
	default:
		return 0;
	}
}
