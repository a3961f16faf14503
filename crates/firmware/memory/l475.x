MEMORY
{
  FLASH : ORIGIN = 0x08000000, LENGTH = 128K
  SLOT  : ORIGIN = 0x08020000, LENGTH = 896K
  RAM   : ORIGIN = 0x20000000, LENGTH = 96K
}

_slot_start = ORIGIN(SLOT);
_slot_end = ORIGIN(SLOT) + LENGTH(SLOT);
/* A board learns only if its slot holds no model, so the store shares the slot's end. */
_store_start = _slot_end - 32K;
