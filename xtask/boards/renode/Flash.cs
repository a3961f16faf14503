// The flash that holds a learned model, and the controllers that erase and program it.
namespace Antmicro.Renode.Peripherals.Isofold
{
    using System;
    using System.Linq;
    using Antmicro.Renode.Peripherals.Bus;

    // The last 32 KiB of flash. It reports a write that real flash would reject.
    public class StoreMemory : IBytePeripheral, IWordPeripheral, IDoubleWordPeripheral, IKnownSize
    {
        public event Action<string> ViolationDetected;

        public long Size => bytes.Length;
        public bool IsProgrammingEnabled { get; set; }
        // Whether an image is being loaded, as by a debug probe.
        public bool IsLoading { get; set; } = true;
        // The erasures and 32-bit writes that take effect before the power fails.
        public long RemainingStepCount { get; set; } = long.MaxValue;

        private readonly byte[] bytes = Enumerable.Repeat(byte.MaxValue, 32 << 10).ToArray();

        public void Reset() => (IsProgrammingEnabled, RemainingStepCount) = (false, long.MaxValue);
        public byte ReadByte(long offset) => bytes[offset];
        public ushort ReadWord(long offset) => BitConverter.ToUInt16(bytes, (int)offset);
        public uint ReadDoubleWord(long offset) => BitConverter.ToUInt32(bytes, (int)offset);
        public void WriteByte(long offset, byte value) => Program(offset, new[] { value });
        public void WriteWord(long offset, ushort value) => Program(offset, BitConverter.GetBytes(value));
        public void WriteDoubleWord(long offset, uint value) => Program(offset, BitConverter.GetBytes(value));

        public void ErasePage(long offset, int pageBytes)
        {
            if(Require(offset >= 0 && offset < Size && offset % pageBytes == 0, $"erased the page at offset {offset}")
                && RemainingStepCount-- > 0)
            {
                Array.Fill(bytes, byte.MaxValue, (int)offset, pageBytes);
            }
        }

        public bool Require(bool isValid, string violation)
        {
            if(!isValid)
            {
                ViolationDetected?.Invoke(violation);
            }
            return isValid;
        }

        private void Program(long offset, byte[] data)
        {
            if(IsLoading || RemainingStepCount-- > 0
                && Require(IsProgrammingEnabled && data.Length == 4, $"wrote offset {offset} without programming 32 bits")
                && Require(ReadDoubleWord(offset) == uint.MaxValue, $"programmed offset {offset}, which is not erased"))
            {
                data.CopyTo(bytes, offset);
            }
        }
    }

    public class Stm32l4FlashController : IDoubleWordPeripheral, IKnownSize
    {
        private const long Keyr = 0x08, Cr = 0x14, StoreAddress = 0x080F8000;
        private const uint Pg = 1, Per = 2, Bker = 1 << 11, Strt = 1 << 16, Lock = 1u << 31;
        private const int PageBytes = 2048;
        private readonly StoreMemory store;
        private uint control = Lock, previousKey;

        public Stm32l4FlashController(StoreMemory store) => this.store = store;

        public long Size => 0x400;

        public void Reset() => (control, previousKey) = (Lock, 0);

        public uint ReadDoubleWord(long offset) => offset == Cr ? control : 0;

        public void WriteDoubleWord(long offset, uint value)
        {
            var isLocked = (control & Lock) != 0;
            if(offset == Keyr && store.Require(isLocked, "wrote FLASH_KEYR while unlocked"))
            {
                control &= (previousKey, value) == (0x45670123, 0xCDEF89AB) ? ~Lock : uint.MaxValue;
                previousKey = value;
            }
            else if(offset == Cr && store.Require(!isLocked, "wrote FLASH_CR while locked"))
            {
                control = value & ~Strt;
                store.IsProgrammingEnabled = (value & (Pg | Per | Lock)) == Pg;
                if((value & (Pg | Per | Strt)) == (Per | Strt))
                {
                    var bankAddress = (value & Bker) != 0 ? 0x08080000 : 0x08000000;
                    store.ErasePage(bankAddress + (value >> 3 & 0xFF) * PageBytes - StoreAddress, PageBytes);
                }
            }
        }
    }

    public class Nrf52FlashController : IDoubleWordPeripheral, IKnownSize
    {
        private const long Ready = 0x400, Config = 0x504, ErasePage = 0x508, StoreAddress = 0x78000;
        private const uint WriteEnable = 1, EraseEnable = 2;
        private readonly StoreMemory store;
        private uint access;

        public Nrf52FlashController(StoreMemory store) => this.store = store;

        public long Size => 0x1000;

        public void Reset() => access = 0;

        public uint ReadDoubleWord(long offset) => offset == Ready ? 1u : 0;

        public void WriteDoubleWord(long offset, uint value)
        {
            if(offset == Config)
            {
                access = value;
                store.IsProgrammingEnabled = access == WriteEnable;
            }
            else if(offset == ErasePage && store.Require(access == EraseEnable, "erased a page without enabling it"))
            {
                store.ErasePage(value - StoreAddress, 4096);
            }
        }
    }
}
