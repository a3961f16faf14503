// The LSM6DSL and the LSM303AGR's accelerometer, as their datasheets' register maps describe them.
namespace Antmicro.Renode.Peripherals.Isofold
{
    using System;
    using System.Collections.Generic;
    using System.Linq;
    using Antmicro.Renode.Core;
    using Antmicro.Renode.Peripherals.I2C;

    // Plays a recording: each read of new data takes its next row. New data appears at the
    // configured data rate, and is full scale until the turn-on time has passed. Filters, FIFOs
    // and interrupts are not modeled. GPIO input 0 is SCL.
    public abstract class MotionSensor : II2CPeripheral, IGPIOReceiver
    {
        public event Action<double> ReadingTaken;

        // Rows of acceleration in g, then angular velocity in rad/s.
        public Queue<double[]> Recording { get; } = new Queue<double[]>();

        protected readonly byte[] Registers = new byte[128];

        private const double BootSeconds = 0.015;
        private const int WhoAmI = 0x0F;
        private readonly IMachine machine;
        private double bootTime = double.PositiveInfinity, configurationTime, lastReadTime;
        private int pointer, heldPulseCount;
        private bool isIncrementing;

        protected MotionSensor(IMachine machine) => this.machine = machine;

        protected abstract byte DeviceId { get; }
        protected abstract int StatusRegister { get; }
        protected abstract byte ReadyFlags { get; }
        protected abstract int FirstOutputRegister { get; }
        // Samples per second; 0 when powered down.
        protected abstract double DataRate { get; }
        protected abstract double TurnOnSeconds { get; }
        protected abstract void SetDefaults();
        protected abstract bool ShouldIncrement(byte address);
        protected abstract IEnumerable<short> Encode(double[] reading);

        public void SetPower(bool isOn)
        {
            bootTime = isOn ? GetTime() + BootSeconds : double.PositiveInfinity;
            Array.Clear(Registers, 0, Registers.Length);
            Registers[WhoAmI] = DeviceId;
            SetDefaults();
        }

        // Blocks the bus for the most clock pulses that a device can.
        public void HoldSda() => heldPulseCount = 9;

        // A reset of the processor does not reach the sensor.
        public void Reset() { }

        public void FinishTransmission() { }

        public void OnGPIO(int number, bool isHigh)
        {
            if(!isHigh && heldPulseCount > 0)
            {
                heldPulseCount--;
            }
        }

        public void Write(byte[] data)
        {
            if(!IsAnswering() || data.Length == 0)
            {
                return;
            }
            (pointer, isIncrementing) = (data[0] & 0x7F, ShouldIncrement(data[0]));
            foreach(var value in data.Skip(1))
            {
                if(Registers[pointer] != value)
                {
                    configurationTime = lastReadTime = GetTime();
                }
                Registers[Advance()] = value;
            }
        }

        // Renode's controllers cannot report a missing acknowledgment, so this returns no bytes
        // instead, and the driver times out.
        public byte[] Read(int count = 1) =>
            Enumerable.Range(0, IsAnswering() ? count : 0).Select(_ => ReadRegister(Advance())).ToArray();

        protected static short Quantize(double value, double step, int unusedBitCount = 0)
        {
            var limit = short.MaxValue >> unusedBitCount;
            return (short)((int)Math.Clamp(Math.Round(value / step), -limit - 1, limit) << unusedBitCount);
        }

        private byte ReadRegister(int address)
        {
            if(address == StatusRegister)
            {
                return HasNewData() ? ReadyFlags : (byte)0;
            }
            if(address == FirstOutputRegister && HasNewData())
            {
                lastReadTime = GetTime();
                var reading = Enumerable.Repeat(double.MaxValue, 6).ToArray();
                if(IsSettled())
                {
                    reading = Recording.Dequeue();
                    ReadingTaken?.Invoke(lastReadTime);
                }
                Encode(reading).SelectMany(BitConverter.GetBytes).ToArray().CopyTo(Registers, address);
            }
            return Registers[address];
        }

        private bool HasNewData() =>
            CountSamples(GetTime()) > CountSamples(lastReadTime) && (Recording.Count > 0 || !IsSettled());

        private long CountSamples(double time) => (long)((time - configurationTime) * DataRate);

        private bool IsSettled() => GetTime() >= configurationTime + TurnOnSeconds;

        private bool IsAnswering() => GetTime() >= bootTime && heldPulseCount == 0;

        private int Advance()
        {
            var address = pointer;
            pointer = (pointer + (isIncrementing ? 1 : 0)) % Registers.Length;
            return address;
        }

        private double GetTime()
        {
            if(machine.SystemBus.TryGetCurrentCPU(out var cpu))
            {
                cpu.SyncTime();
            }
            return machine.ClockSource.CurrentValue.TotalSeconds;
        }
    }

    public class Lsm6dsl : MotionSensor
    {
        private const int Ctrl1Xl = 0x10, Ctrl2G = 0x11, Ctrl3C = 0x12, IfInc = 1 << 2;
        private static readonly double[] DataRates = { 0, 12.5, 26, 52, 104, 208, 416, 833, 1660, 3330, 6660 };
        // Indexed by FS_XL: 2, 16, 4 and 8 g.
        private static readonly double[] MilliGPerStep = { 0.061, 0.488, 0.122, 0.244 };
        // Indexed by FS_G: 250, 500, 1000 and 2000 degrees a second.
        private static readonly double[] MilliDegreesPerStep = { 8.75, 17.5, 35, 70 };

        public Lsm6dsl(IMachine machine) : base(machine) { }

        protected override byte DeviceId => 0x6A;
        protected override int StatusRegister => 0x1E;
        protected override byte ReadyFlags => 0b11;
        protected override int FirstOutputRegister => 0x22;
        protected override double DataRate => DataRates[Math.Min(Registers[Ctrl1Xl], Registers[Ctrl2G]) >> 4];
        protected override double TurnOnSeconds => 0.15;
        protected override void SetDefaults() => Registers[Ctrl3C] = IfInc;
        protected override bool ShouldIncrement(byte address) => (Registers[Ctrl3C] & IfInc) != 0;

        protected override IEnumerable<short> Encode(double[] reading)
        {
            var radiansPerStep = MilliDegreesPerStep[Registers[Ctrl2G] >> 2 & 3] * Math.PI / 180e3;
            var gPerStep = MilliGPerStep[Registers[Ctrl1Xl] >> 2 & 3] / 1e3;
            return reading[3..].Select(value => Quantize(value, radiansPerStep))
                .Concat(reading[..3].Select(value => Quantize(value, gPerStep)));
        }
    }

    public class Lsm303agr : MotionSensor
    {
        private const int CtrlReg1A = 0x20, CtrlReg4A = 0x23, LowPowerEnable = 1 << 3, HighResolution = 1 << 3;
        private static readonly double[] DataRates = { 0, 1, 10, 25, 50, 100, 200, 400, 1620, 1344 };
        // In high-resolution mode, indexed by FS: 2, 4, 8 and 16 g.
        private static readonly double[] MilliGPerStep = { 0.98, 1.95, 3.9, 11.72 };

        public Lsm303agr(IMachine machine) : base(machine) { }

        protected override byte DeviceId => 0x33;
        protected override int StatusRegister => 0x27;
        protected override byte ReadyFlags => 0b1111;
        protected override int FirstOutputRegister => 0x28;
        protected override double DataRate => DataRates[Registers[CtrlReg1A] >> 4];
        protected override double TurnOnSeconds => IsHighResolution ? 7 / DataRate : 0.0016;
        protected override void SetDefaults() => Registers[CtrlReg1A] = 0b111;
        protected override bool ShouldIncrement(byte address) => address >= 0x80;

        private bool IsHighResolution => (Registers[CtrlReg4A] & HighResolution) != 0;

        protected override IEnumerable<short> Encode(double[] reading)
        {
            var bitCount = IsHighResolution ? 12 : (Registers[CtrlReg1A] & LowPowerEnable) != 0 ? 8 : 10;
            var gPerStep = MilliGPerStep[Registers[CtrlReg4A] >> 4 & 3] / 1e3 * (1 << (12 - bitCount));
            return reading[..3].Select(value => Quantize(value, gPerStep, 16 - bitCount));
        }
    }
}
