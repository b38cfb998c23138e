/* NOLINTBEGIN(performance-no-int-to-ptr): the dynamic loader gives addresses as numbers */
#include "client/src/base/imports.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>

struct import_search {
    ElfW(Addr) address;
    const struct import *imports;
    size_t n_imports;
    bool is_done;
};

static const ElfW(Phdr) *
    find_segment(const struct dl_phdr_info *library, ElfW(Word) type, const ElfW(Addr) * address)
{
    const ElfW(Phdr) *segment = library->dlpi_phdr, *end = segment + library->dlpi_phnum;
    for (; segment < end; segment++)
        if (segment->p_type == type &&
            (!address || *address - library->dlpi_addr - segment->p_vaddr < segment->p_memsz))
            return segment;
    return NULL;
}

static ElfW(Xword) dynamic_value(const struct dl_phdr_info *library, ElfW(Sxword) tag)
{
    const ElfW(Phdr) *segment = find_segment(library, PT_DYNAMIC, NULL);
    const ElfW(Dyn) *entry = segment ? (void *)(library->dlpi_addr + segment->p_vaddr) : NULL;
    for (; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader makes the dynamic section's addresses absolute on most processors, but not all. */
static const void *dynamic_table(const struct dl_phdr_info *library, ElfW(Sxword) tag)
{
    ElfW(Addr) address = dynamic_value(library, tag);
    return (void *)(address && address < library->dlpi_addr ? address + library->dlpi_addr
                                                            : address);
}

static void replace_among(const struct dl_phdr_info *library, ElfW(Sxword) table_tag,
                          ElfW(Sxword) size_tag, const struct import_search *search)
{
    const ElfW(Rela) *relocations = dynamic_table(library, table_tag);
    const ElfW(Sym) *symbols = dynamic_table(library, DT_SYMTAB);
    const char *names = dynamic_table(library, DT_STRTAB);
    size_t n = relocations ? dynamic_value(library, size_tag) / sizeof *relocations : 0;
    for (size_t i = 0; symbols && names && i < n; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        bool is_import = symbol->st_name && symbol->st_shndx == SHN_UNDEF;
        for (size_t j = 0; is_import && j < search->n_imports; j++)
            if (strcmp(names + symbol->st_name, search->imports[j].name) == 0)
                *(void **)(library->dlpi_addr + relocations[i].r_offset) =
                    search->imports[j].replacement;
    }
}

/* Sets the protection of the RELRO segment, whose whole pages the loader has made read-only. */
static bool protect_relocated(const struct dl_phdr_info *library, int protection)
{
    const ElfW(Phdr) *segment = find_segment(library, PT_GNU_RELRO, NULL);
    if (!segment)
        return true;
    ElfW(Addr) page_mask = ~((ElfW(Addr))sysconf(_SC_PAGESIZE) - 1);
    ElfW(Addr) start = library->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
    start &= page_mask;
    return mprotect((void *)start, (end & page_mask) - start, protection) == 0;
}

static int replace_if_wanted(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct import_search *search = context;
    if (!find_segment(library, PT_LOAD, &search->address))
        return false;
    if ((search->is_done = protect_relocated(library, PROT_READ | PROT_WRITE))) {
        replace_among(library, DT_RELA, DT_RELASZ, search);
        replace_among(library, DT_JMPREL, DT_PLTRELSZ, search);
        protect_relocated(library, PROT_READ);
    }
    return true;
}

bool imports_replace(const void *address, const struct import *imports, size_t n_imports)
{
    struct import_search search = {(ElfW(Addr))address, imports, n_imports, false};
    dl_iterate_phdr(replace_if_wanted, &search);
    return search.is_done;
}
/* NOLINTEND(performance-no-int-to-ptr) */
