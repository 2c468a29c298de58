// Wine 8 cannot import an ECDSA key through NCrypt, as .NET does, but it can through BCrypt.
// PowerShell finds this class before System's when install.ps1 names [Security.Cryptography.ECDsa].
// The signature is really checked; only .NET's own import goes untested.
using System;
using System.Linq;
using System.Runtime.InteropServices;
using System.Security.Cryptography;

// DOTNET_STARTUP_HOOKS loads an assembly only if it has this class.
internal class StartupHook
{
    public static void Initialize() { }
}

namespace Security.Cryptography
{
    public class ECDsa
    {
        private IntPtr key;

        public static ECDsa Create(ECParameters parameters)
        {
            // BCRYPT_ECCKEY_BLOB: the mark of a public P-256 key, the size of a coordinate, then X and Y.
            byte[] header = { (byte)'E', (byte)'C', (byte)'S', (byte)'1', 32, 0, 0, 0 };
            byte[] blob = header.Concat(parameters.Q.X).Concat(parameters.Q.Y).ToArray();
            var verifier = new ECDsa();
            Require(BCryptOpenAlgorithmProvider(out IntPtr algorithm, "ECDSA_P256", null, 0));
            Require(BCryptImportKeyPair(algorithm, IntPtr.Zero, "ECCPUBLICBLOB", out verifier.key, blob, blob.Length, 0));
            return verifier;
        }

        public bool VerifyData(byte[] data, byte[] signature, HashAlgorithmName hash)
        {
            byte[] digest = CryptographicOperations.HashData(hash, data);
            return BCryptVerifySignature(key, IntPtr.Zero, digest, digest.Length, signature, signature.Length, 0) == 0;
        }

        private static void Require(int status)
        {
            if (status != 0) throw new CryptographicException(status);
        }

        [DllImport("bcrypt", CharSet = CharSet.Unicode)]
        private static extern int BCryptOpenAlgorithmProvider(out IntPtr algorithm, string name, string provider, int flags);

        [DllImport("bcrypt", CharSet = CharSet.Unicode)]
        private static extern int BCryptImportKeyPair(
            IntPtr algorithm, IntPtr unused, string kind, out IntPtr key, byte[] blob, int size, int flags);

        [DllImport("bcrypt")]
        private static extern int BCryptVerifySignature(
            IntPtr key, IntPtr padding, byte[] digest, int digestSize, byte[] signature, int signatureSize, int flags);
    }
}
