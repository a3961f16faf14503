// Connects the emulated board to standard input and output. `src/renode.rs` is the other end.
namespace Antmicro.Renode.Peripherals.Isofold
{
    using System;
    using System.Collections.Generic;
    using System.Globalization;
    using System.IO;
    using System.Linq;
    using System.Text;
    using Antmicro.Renode.Core;
    using Antmicro.Renode.Peripherals.Memory;
    using Antmicro.Renode.Peripherals.UART;
    using Antmicro.Renode.Time;

    // Virtual time passes only during a `run` command, so a test is deterministic. GPIO input 0 is
    // the LED.
    public class Bridge : IGPIOReceiver
    {
        private readonly IMachine machine;
        private readonly IUART uart;
        private readonly MotionSensor sensor;
        private readonly StoreMemory store;
        private readonly MappedMemory ram;
        private readonly List<byte> line = new List<byte>();
        private readonly TextWriter output =
            TextWriter.Synchronized(new StreamWriter(Console.OpenStandardOutput()) { AutoFlush = true });
        private bool isLedOn;

        public Bridge(IMachine machine, IUART uart, MotionSensor sensor, StoreMemory store, MappedMemory ram)
        {
            (this.machine, this.uart, this.sensor, this.store, this.ram) = (machine, uart, sensor, store, ram);
            uart.CharReceived += ReceiveByte;
            sensor.ReadingTaken += time => Report("reading " + time.ToString(CultureInfo.InvariantCulture));
            store.ViolationDetected += violation => Report("violation " + violation);
        }

        public void Reset() => isLedOn = false;

        public void OnGPIO(int number, bool isHigh) => isLedOn = isHigh;

        // Executes commands until standard input ends.
        public void Serve()
        {
            store.IsLoading = false;
            using var input = new StreamReader(Console.OpenStandardInput());
            while(input.ReadLine()?.Split(' ') is string[] words)
            {
                Execute(words[0], words[1..].Select(word => double.Parse(word, CultureInfo.InvariantCulture)).ToArray());
            }
        }

        private void Execute(string command, double[] arguments)
        {
            switch(command)
            {
            case "send":
                Array.ForEach(arguments, value => uart.WriteChar((byte)value));
                break;
            case "run":
                EmulationManager.Instance.CurrentEmulation.RunFor(TimeInterval.FromMilliseconds((ulong)arguments[0]));
                Report("paused");
                break;
            case "feed":
                sensor.Recording.Enqueue(arguments);
                break;
            case "sensor-power":
                sensor.SetPower(arguments[0] != 0);
                break;
            case "hold-sda":
                sensor.HoldSda();
                break;
            case "cut-flash":
                store.RemainingStepCount = (long)arguments[0];
                break;
            case "power-cycle":
                ram.ZeroAll();
                line.Clear();
                machine.Reset();
                sensor.SetPower(true);
                break;
            default:
                throw new ArgumentException($"unknown command {command}");
            }
        }

        private void ReceiveByte(byte value)
        {
            line.Add(value);
            if(value == '\n')
            {
                Report((isLedOn ? "line-led-on " : "line-led-off ") + Encoding.UTF8.GetString(line.ToArray()).TrimEnd('\r', '\n'));
                line.Clear();
            }
        }

        // The newline ends any partial line of Renode's own output.
        private void Report(string message) => output.Write("\nbridge " + message + "\n");
    }
}
